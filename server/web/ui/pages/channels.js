import { get, post } from "../lib/api.js";
import { fromText, name, payload, preview, sizeOf } from "../lib/bytes.js";
import { dialog } from "../lib/dialogs.js";
import { h, region } from "../lib/dom.js";
import { clock, count, size } from "../lib/format.js";
import { badge, banner, button, card, empty, facts, heading, loading, noMatch, searchBox } from "../lib/parts.js";
import { pager, table } from "../lib/table.js";

const keptMessages = 200;
// The broker ends a tail that is not polled for this long, as happens while the page is hidden.
const tailLifetime = 10_000;

const read = (message) =>
  dialog({
    title: "Message",
    body: [facts(["Channel", name(message.channel)], ["Seen", clock(message.time)]), payload("Payload", message.value)],
  });

const messageColumns = (kind) =>
  [
    { title: "Seen", style: "muted", cell: (row) => clock(row.time) },
    kind === "pattern" && { title: "Channel", cell: (row) => name(row.channel) },
    {
      title: "Payload",
      style: "grow",
      cell: (row) => h("div.line", h("button.plain", { onclick: () => read(row) }, preview([row.value]))),
    },
    { title: "Size", style: "number muted lesser", cell: (row) => size(sizeOf(row.value)) },
  ].filter(Boolean);

/** The card that listens to one topic, which is `{ kind, name }`. */
class Tail {
  #title = region();
  #tools = region();
  #body = region();
  #topic = null;
  #id = null; // Null while it is not listening.
  #messages = [];
  #serial = 0;
  #polledAt;
  #poll;

  constructor(page) {
    const kind = h(
      "select",
      { "aria-label": "Kind" },
      ["channel", "pattern", "shard"].map((each) => h("option", each)),
    );
    const field = h("input", { placeholder: "Channel or pattern", "aria-label": "Channel or pattern", required: true });
    const onsubmit = (event) => {
      event.preventDefault();
      this.listen({ kind: kind.value, name: fromText(field.value) });
    };
    const form = h("form.row.listen", { onsubmit }, kind, field, h("button.button", "Listen"));
    this.element = card(["Live tail", this.#title], this.#tools, form, this.#body);

    const load = async (id = this.#id) => id && { id, ...(await post("tail", { id, ...this.#topic })) };
    this.#poll = page.poll(1000, load, (batch) => this.#take(batch));
    page.onLeave(() => this.#stop());
  }

  listen(topic) {
    this.#stop();
    if (topic !== this.#topic) this.#messages = [];
    this.#topic = topic;
    this.#polledAt = undefined;
    this.#id = crypto.getRandomValues(new Uint32Array(2)).join("-");
    this.#draw();
    this.#poll();
  }

  // If this fails, the broker ends the tail by itself.
  #stop() {
    if (this.#id) post("untail", { id: this.#id }).catch(() => {});
    this.#id = null;
  }

  #take(batch) {
    if (batch && batch.id === this.#id) {
      const arrived = batch.rows.map((row) => ({ ...row, time: batch.now, serial: ++this.#serial }));
      if (batch.now - this.#polledAt > tailLifetime) arrived.push({ isGap: true });
      this.#polledAt = batch.now;
      if (batch.has_gap) arrived.push({ isGap: true });
      this.#messages = [...arrived.reverse(), ...this.#messages].slice(0, keptMessages);
    }
    this.#draw();
  }

  #draw() {
    const topic = this.#topic;
    if (!topic)
      return this.#body.show(
        empty(
          "channels",
          "Not listening",
          "Choose a channel, or name one above, to see its messages as they are published.",
        ),
      );
    this.#title.show(h("span.muted.line", name(topic.name)), this.#id ? badge("live", "good") : badge("stopped"));
    const stop = () => (this.#stop(), this.#draw());
    this.#tools.show(
      this.#id
        ? button("Stop", stop, { style: "small", picture: "pause" })
        : button("Go on", () => this.listen(topic), { style: "small", picture: "play" }),
    );
    const gap = () =>
      h(
        "tr.gap",
        h("td", { colspan: 4 }, "Messages may be missing here: the channel was too busy, or the page was hidden."),
      );
    const rows = this.#messages.map((message) => (message.isGap ? gap() : message));
    this.#body.show(
      rows.length > 0
        ? h(
            "div.bounded.tall",
            table(messageColumns(topic.kind), rows, (row) => row.serial),
          )
        : empty("channels", "No messages yet", "Only what is published from now on is shown."),
    );
  }
}

export function channels(page) {
  const list = region(loading());
  const warning = region();
  const listen = ({ kind, name: bytes }) => tail.listen({ kind, name: bytes });
  const columns = [
    {
      title: "Channel",
      style: "grow",
      cell: (row) =>
        h(
          "div.line",
          h("button.plain", { onclick: () => listen(row) }, name(row.name)),
          row.kind !== "channel" && badge(row.kind, "second"),
        ),
    },
    { title: "Subscribers", style: "number", cell: (row) => count(row.subscribers) },
    { style: "buttons", cell: (row) => button("Tail", () => listen(row), { style: "small" }) },
  ];
  const nothing = () =>
    page.parameters.search
      ? noMatch()
      : empty("channels", "Nobody is subscribed", "A channel is listed while it has subscribers.");

  page.poll(
    2000,
    () => get("channels", page.parameters),
    (data) => {
      warning.show(
        data.is_partial &&
          banner("warning", "There are too many channels to list them all. Any of them can be tailed by name."),
      );
      list.show(
        data.total === 0 ? nothing() : [table(columns, data.rows, (row) => [row.kind, row.name]), pager(page, data)],
      );
    },
  );
  const tail = new Tail(page);
  return [
    heading({ title: "Channels", note: "Channels and patterns that have subscribers" }),
    warning,
    h("div.columns.aside", h("section.card", h("header", searchBox(page, "Search channels")), list), tail.element),
  ];
}
