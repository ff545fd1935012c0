// This node's role, which every page shows unless the broker is alone.

import { link } from "./address.js";
import { get } from "./api.js";
import { toText } from "./bytes.js";
import { toast } from "./dialogs.js";
import { h } from "./dom.js";
import { Page } from "./page.js";
import { badge, banner } from "./parts.js";

const phases = {
  leading: ["Leader", "good"],
  following: ["Follower", "second"],
  loading: ["Loading", "warning"],
  copying: ["Copying", "warning"],
  seeking: ["No leader", "warning"],
  stalled: ["Stalled leader", "danger"],
  halted: ["Halted", "danger"],
};

/** The `[label, tone]` of a phase, which is null for a node that is gone. */
export const phaseLook = (phase) => phases[phase] ?? ["Gone", "danger"];

let role = { is_alone: true };
let watch;

export const isAlone = () => role.is_alone;
export const isInCluster = () => role.is_in_cluster;
export const forgetRole = () => watch?.leave();

/** Calls `onNews` whenever the role has been read. A failure to read it shows on the page, which polls too. */
export function watchRole(onNews) {
  forgetRole();
  watch = new Page({}, () => {});
  const text = (bytes) => bytes && (toText(bytes) ?? bytes);
  const show = (news) => {
    role = { ...news, trouble: text(news.trouble), refusal: text(news.refusal) };
    onNews();
  };
  watch.poll(2000, () => get("role"), show);
}

export function roleBadge() {
  if (role.is_alone) return null;
  const [label, tone] = phaseLook(role.phase);
  const text = role.phase === "following" ? `${label} · read-only` : label;
  return h("a.role", { href: link("nodes"), title: role.refusal }, badge(text, tone));
}

export const roleBanner = () =>
  role.trouble && banner(phaseLook(role.phase)[1] === "danger" ? "danger" : "warning", role.trouble);

/** Wraps an action that changes data, so that a node which would refuse it says why before anything is asked. */
export const ifWritable = (action) => () => (role.refusal ? toast("warning", role.refusal) : action());
