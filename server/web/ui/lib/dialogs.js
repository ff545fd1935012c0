import { ApiError } from "./api.js";
import { h } from "./dom.js";
import { banner, button } from "./parts.js";

export function toast(tone, text) {
  const element = banner(tone, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "good" ? 4000 : 10_000);
}

/** Runs an action that gives `[tone, text]`, and says how it went. */
export async function act(page, action) {
  try {
    toast(...(await action()));
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    toast("danger", error.message);
  }
  page.refresh();
}

/** Shows a dialog, and gives whether its button `accept` was pressed. Without one, it is only to be read. */
export function dialog({ title, body, accept, style = "primary" }) {
  const onsubmit = (event) => {
    event.preventDefault();
    element.close("accepted");
  };
  const element = h(
    "dialog",
    { class: !accept && "wide", "aria-label": title },
    h(
      "form",
      { onsubmit },
      h("h2", title),
      h("div.body", body),
      h(
        "div.row.choices",
        button(accept ? "Back" : "Close", () => element.close()),
        accept && h("button.button", { class: style }, accept),
      ),
    ),
  );
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) =>
    element.addEventListener("close", () => {
      element.remove();
      resolve(element.returnValue === "accepted");
    }),
  );
}

export function closeDialogs() {
  for (const open of document.querySelectorAll("dialog")) open.close();
}
