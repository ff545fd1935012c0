const unknown = "–";
const orUnknown = (format) => (value) => (value === null || value === undefined ? unknown : format(value));

const exact = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const count = orUnknown(exact.format);
export const short = orUnknown((value) => compact.format(value < 100 ? Math.round(value * 10) / 10 : value));
export const rate = orUnknown((value) => `${short(value)}/s`);
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const size = orUnknown((bytes) => {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  let unit = 0;
  for (; bytes >= 1000 && unit < units.length - 1; ++unit) bytes /= 1024;
  return `${threeDigits.format(bytes)} ${units[unit]}`;
});

export const latency = orUnknown((seconds) => {
  if (seconds >= 1) return `${threeDigits.format(seconds)} s`;
  return seconds >= 0.001 ? `${threeDigits.format(seconds * 1e3)} ms` : `${Math.round(seconds * 1e6)} µs`;
});

export const duration = orUnknown((millis) => {
  if (millis < 1000) return millis === 0 ? "0s" : `${Math.round(millis)}ms`;
  const seconds = Math.floor(millis / 1000);
  const parts = [
    [Math.floor(seconds / 86400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ];
  const first = parts.findIndex(([amount]) => amount > 0);
  return parts
    .slice(first, first + 2)
    .filter(([amount]) => amount > 0)
    .map(([amount, unit]) => count(amount) + unit)
    .join(" ");
});

/** Lists and sorted sets keep no arrival times, so their ages are lower bounds. */
export const age = (millis, isExact) => (millis === null || isExact ? duration(millis) : `≥ ${duration(millis)}`);

export const clock = (millis) => new Date(millis).toLocaleTimeString("en-GB");

/** Numbers that clients chose, as scores and ids are, need not be times. */
export const isTime = (millis) => millis >= 1e11 && millis < 1e14;
export const dateTime = (millis) =>
  new Date(millis).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
