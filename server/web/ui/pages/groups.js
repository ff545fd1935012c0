import { get, post } from "../lib/api.js";
import { isWhole, name } from "../lib/bytes.js";
import { act, dialog } from "../lib/dialogs.js";
import { h, region } from "../lib/dom.js";
import { count, duration } from "../lib/format.js";
import {
  badge,
  banner,
  button,
  databaseBadge,
  empty,
  facts,
  figure,
  groupLink,
  heading,
  loading,
  noMatch,
  queueLink,
  searchBox,
} from "../lib/parts.js";
import { ifWritable } from "../lib/role.js";
import { pager, table } from "../lib/table.js";

export const identifyGroup = ({ db, key, group }) => [db, key, group];

const which = ({ key, group }) => facts(["Group", name(group)], ["Stream", name(key)]);

async function pause(page, target) {
  const text = "Its consumers get no more entries until it is resumed, but can finish what they have. Producers go on.";
  if (!(await dialog({ title: "Pause this group?", body: [h("p", text), which(target)], accept: "Pause group" })))
    return;
  await act(page, () => post("pause", target).then(() => ["good", "The group is paused."]));
}

// A pause takes the place of the policy's MAXPENDING, and the broker may not remember what that was.
async function resume(page, target) {
  const { is_pause_known: isKnown, max_pending_before: before } = await get("group", target).catch(() => ({}));
  const limit = h("input", { type: "number", min: 1, step: 1, placeholder: "No limit", value: before });
  const body = [
    !isKnown &&
      banner(
        "warning",
        "Its MAXPENDING from before the pause is not known. If it was paused from here, the broker's log has it.",
      ),
    which(target),
    h("label.field", "Most entries leased at once (MAXPENDING)", limit),
  ];
  if (!(await dialog({ title: "Resume this group?", body, accept: "Resume group" }))) return;
  const request = { ...target, max_pending: limit.value ? limit.valueAsNumber : 0 };
  await act(page, () => post("resume", request).then(() => ["good", "The group is resumed."]));
}

export function pauseButton(page, { db, key, group, is_paused: isPaused }, style) {
  const [label, picture, action] = isPaused ? ["Resume", "play", resume] : ["Pause", "pause", pause];
  const onclick = ifWritable(() => action(page, { db, key, group }));
  return button(label, onclick, {
    style,
    picture,
    disabled: !isWhole(key) || !isWhole(group),
  });
}

export const groupColumns = (page) => [
  {
    title: "Group",
    style: "grow half",
    cell: (row) => h("div.line", groupLink(row), row.is_paused && badge("paused", "warning")),
  },
  {
    title: "Stream",
    sort: "name",
    style: "grow half muted lesser",
    cell: (row) => h("div.line", queueLink(row), databaseBadge(row.db)),
  },
  { title: "Lag", sort: "lag", style: "number", cell: (row) => figure(row.lag, count) },
  { title: "Pending", sort: "pending", style: "number", cell: (row) => figure(row.pending, count) },
  { title: "Consumers", sort: "consumers", style: "number least", cell: (row) => figure(row.consumers, count) },
  { title: "Oldest", sort: "age", style: "number lesser", cell: (row) => figure(row.age, duration) },
  { title: "Died", sort: "dead", style: "number lesser", cell: (row) => figure(row.dead, count, "danger") },
  { style: "buttons lesser", cell: (row) => h("div.row", pauseButton(page, row, "small")) },
];

export function groups(page) {
  const list = region(loading());
  const nothing = () =>
    page.parameters.search
      ? noMatch()
      : empty(
          "groups",
          "No groups yet",
          "A group shares a stream's entries among its consumers.",
          "XGROUP CREATE jobs workers $ MKSTREAM",
        );
  page.poll(
    1000,
    () => get("groups", page.parameters),
    (data) => {
      list.show(
        data.total === 0
          ? nothing()
          : [table(groupColumns(page), data.rows, identifyGroup, { page, sort: "lag" }), pager(page, data)],
      );
    },
  );
  return [
    heading({ title: "Groups", note: "The consumer groups of all streams" }),
    h("section.card", h("header", searchBox(page, "Search groups and streams")), list),
  ];
}
