import { h } from "./dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const paths = {
  overview: "M3 13h4l3-8 4 14 3-6h4",
  queues: "M4 5h16v4H4zM4 14h16M4 19h11",
  groups: `${circle(5, 12, 2.5)}${circle(19, 5.5, 2.5)}${circle(19, 18.5, 2.5)}M7.5 12H11l5.5-5M11 12l5.5 5`,
  schedule: `${circle(12, 12, 9)}M12 7v5l3.5 2`,
  channels: `${circle(12, 12, 1.5)}M8 8a6 6 0 0 0 0 8M16 8a6 6 0 0 1 0 8M5 5a10.5 10.5 0 0 0 0 14M19 5a10.5 10.5 0 0 1 0 14`,
  clients: "M4 5h16v11H4zM9 20h6M12 16v4",
  nodes: "M4 4h16v7H4zM4 13h16v7H4zM7.5 7.5h.2M7.5 16.5h.2",
  shards: `${circle(12, 12, 9)}M12 3v9l7.8 4.5M12 12l-7.8 4.5`,
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5L21 21`,
  theme: `${circle(12, 12, 8.5)}M12 3.5v17M12 8.5l4-4M12 14l7-7M12 19.5l8.5-8.5`,
  exit: "M10 4H5v16h5M10 12h11M17 8l4 4-4 4",
  alert: "M12 4l9.5 16h-19zM12 10v4.5M12 17.3v.2",
  check: "M5 12.5l5 5 9-10.5",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  pause: "M8 5v14M16 5v14",
  play: "M7 4.5l12 7.5-12 7.5z",
  redrive: "M4 4v5h5M4.5 9A8 8 0 1 1 4.5 15",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: paths[name] }));
