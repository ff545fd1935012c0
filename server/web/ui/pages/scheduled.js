// How a scheduled message is shown and acted on, wherever it appears. It is `{ db, key, member, score, info }`.

import { post } from "../lib/api.js";
import { isWhole, name, payload, plainText, preview } from "../lib/bytes.js";
import { act, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { count, dateTime, duration, isTime } from "../lib/format.js";
import { badge, banner, button, facts } from "../lib/parts.js";
import { ifWritable } from "../lib/role.js";

export function dueIn(time, now) {
  if (time - now >= 1000) return `in ${duration(time - now)}`;
  return isTime(time) && now - time > 2000 ? h("span.warning", `${duration(now - time)} late`) : "now";
}

export function dueCell({ score, info }, now) {
  if (info["hold-reason"]) return h("span", { title: plainText(info["hold-reason"]) }, badge("held", "warning"));
  if (score === "inf") return badge("paused");
  return h(
    "span",
    { title: isTime(Number(score)) && dateTime(Number(score)) },
    dueIn(score === "-inf" ? 0 : Number(score), now),
  );
}

export function describeScheduled(message, now) {
  const { member, score, info } = message;
  const [command, target, ...words] = info.command;
  return [
    info["hold-reason"] && banner("warning", "Held: ", plainText(info["hold-reason"])),
    facts(
      ["Id", name(member)],
      ["Due", isTime(Number(score)) ? dateTime(Number(score)) : dueCell(message, now)],
      ["Command", preview([command, target])],
      info.rule && ["Repeats", preview(info.rule)],
      info.fired !== null && ["Sent", `${count(info.fired)} so far, ${count(info.missed)} missed`],
      info["last-firing"] !== null && ["Last sent", dateTime(info["last-firing"])],
      info.remaining !== null && ["Left", count(info.remaining)],
    ),
    words.map((word, index) => payload(`Argument ${index + 1}`, word)),
  ];
}

export function scheduledButtons(page, { db, key, member, info }) {
  const offer = (label, path, done, { text, ...question }) => {
    const body = [h("p", text), facts(["Id", name(member)], ["In", name(key)], ["Command", preview(info.command)])];
    const onclick = async () => {
      if (!(await dialog({ ...question, body }))) return;
      await act(page, () => post(path, { db, key, member }).then(() => ["good", done]));
    };
    return button(label, ifWritable(onclick), { style: "small", disabled: !isWhole(key) || !isWhole(member) });
  };
  return [
    offer("Run now", "run", "The message is due now.", {
      title: "Run this message now?",
      text: info.rule ? "It is sent once now, and then goes on with its schedule." : "It is sent now instead of later.",
      accept: "Run now",
    }),
    offer("Cancel", "cancel", "The message is cancelled.", {
      title: "Cancel this message?",
      text: `It is deleted, and will not be sent${info.rule ? " again" : ""}. This cannot be undone.`,
      accept: "Cancel message",
      style: "destructive",
    }),
  ];
}
