import { current, link } from "./lib/address.js";
import { ApiError, forgetLogin, get, hasLogin, post } from "./lib/api.js";
import { name } from "./lib/bytes.js";
import { closeDialogs } from "./lib/dialogs.js";
import { h, region } from "./lib/dom.js";
import { icon } from "./lib/icons.js";
import { Page } from "./lib/page.js";
import { banner, brand, empty } from "./lib/parts.js";
import { forgetRole, isAlone, isInCluster, roleBadge, roleBanner, watchRole } from "./lib/role.js";
import { channels } from "./pages/channels.js";
import { clients } from "./pages/clients.js";
import { group } from "./pages/group.js";
import { groups } from "./pages/groups.js";
import { login } from "./pages/login.js";
import { nodes } from "./pages/nodes.js";
import { overview } from "./pages/overview.js";
import { queue } from "./pages/queue.js";
import { queues } from "./pages/queues.js";
import { schedule } from "./pages/schedule.js";
import { shards } from "./pages/shards.js";

const sections = [
  { title: "Overview", picture: "overview", pages: { "": overview } },
  { title: "Queues", picture: "queues", pages: { queues, queue } },
  { title: "Groups", picture: "groups", pages: { groups, group } },
  { title: "Schedule", picture: "schedule", pages: { schedule } },
  { title: "Channels", picture: "channels", pages: { channels } },
  { title: "Clients", picture: "clients", pages: { clients } },
  { title: "Nodes", picture: "nodes", pages: { nodes }, isHidden: isAlone },
  { title: "Shards", picture: "shards", pages: { shards }, isHidden: () => !isInCluster() },
];

const app = document.getElementById("app");
const root = document.documentElement;
const themeKey = "millrace-theme";
let page;

/** The choice is kept only while it differs from the system's. */
function switchTheme() {
  if (root.dataset.theme) {
    delete root.dataset.theme;
    localStorage.removeItem(themeKey);
  } else {
    root.dataset.theme = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
    localStorage.setItem(themeKey, root.dataset.theme);
  }
  page.refresh();
}

async function logOut() {
  forgetRole();
  await post("logout").catch(() => {}); // The token is forgotten here even if the broker cannot be told.
  forgetLogin();
  start();
}

const tool = (label, picture, onclick) =>
  h("button.button.quiet", { title: label, "aria-label": label, onclick }, icon(picture));

const sectionAt = (path) => sections.find(({ pages }) => Object.hasOwn(pages, path));

function navigationLinks() {
  const section = sectionAt(current().path);
  return sections
    .filter((each) => each === section || !each.isHidden?.())
    .map((each) =>
      h(
        "a",
        { href: link(Object.keys(each.pages)[0]), "aria-current": each === section && "page" },
        icon(each.picture),
        each.title,
      ),
    );
}

function showPage(navigation, main, notice) {
  page?.leave();
  closeDialogs();
  const { path, parameters } = current();
  const section = sectionAt(path);
  navigation.show(navigationLinks());
  document.title = `${section?.title ?? "Not found"} · Millrace`;

  const trouble = region();
  const content = h("div.page");
  // The first poll is the one that the page stands on.
  page = new Page(parameters, (errors) => {
    const error = errors.find(Boolean);
    if (error?.status === 401) return start();
    const isRefused = errors[0]?.status >= 400 && errors[0].status < 500;
    content.hidden = isRefused;
    content.classList.toggle("stale", Boolean(errors[0]));
    if (!isRefused)
      return trouble.show(error && banner("danger", error.message, error.status !== 403 && " Trying again…"));
    const [picture, title] =
      error.status === 403 ? ["lock", "You may not see this"] : ["alert", "This cannot be shown"];
    trouble.show(h("div.card", empty(picture, title, error.message)));
  });
  content.append(...(section ? section.pages[path](page) : [h("div.card", empty("search", "There is no such page"))]));
  main.replaceChildren(notice, trouble, content);
}

function showShell({ user, version }) {
  const [navigation, role, notice] = [region(), region(), region()];
  const main = h("main", { tabindex: -1 });
  const account = h(
    "div.account",
    h("div.who", name(user), h("span.muted", `Version ${version}`)),
    tool("Switch theme", "theme", switchTheme),
    hasLogin() && tool("Log out", "exit", logOut),
  );
  app.replaceChildren(h("div.shell", h("header.sidebar", brand(), role, h("nav", navigation), account), main));
  watchRole(() => {
    navigation.show(navigationLinks());
    role.show(roleBadge());
    notice.show(roleBanner());
  });
  showPage(navigation, main, notice);
  window.onhashchange = () => {
    showPage(navigation, main, notice);
    main.focus({ preventScroll: true });
    scrollTo(0, 0);
  };
}

async function start() {
  forgetRole();
  page?.leave();
  closeDialogs();
  window.onhashchange = null;
  const showAlone = (content) => app.replaceChildren(h("main.alone", h("div.card", content)));
  try {
    const session = await get("session");
    if (session.user !== null) return showShell(session);
    // The broker may need no login any more.
    if (hasLogin()) return (forgetLogin(), start());
    showAlone(login(start));
    app.querySelector("[type=password]").focus();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    showAlone(empty("schedule", "Waiting for the broker", error.message));
    setTimeout(start, 1000);
  }
}

if (localStorage.getItem(themeKey)) root.dataset.theme = localStorage.getItem(themeKey);
addEventListener("keydown", (event) => {
  const search = document.querySelector(".search input");
  if (event.key !== "/" || !search || event.target.matches("input")) return;
  event.preventDefault();
  search.focus();
});
start();
