// What the index of queues, and then an open dashboard and a scraper, cost in throughput.
// Usage: ./dev bench watching [--only WORKLOAD] [--queues N] [--keys N] [--rounds N] [--seconds N]

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";

const Redis = createRequire(new URL("../tests/clients/", import.meta.url))("ioredis");

const { values: options } = parseArgs({
  options: {
    build: { type: "string" },
    only: { type: "string", default: "list-50x32" },
    queues: { type: "string", default: "100000" },
    keys: { type: "string", default: "1000000" },
    rounds: { type: "string", default: "9" },
    seconds: { type: "string", default: "5" },
  },
});

// A dashboard shows one page at a time, and a scraper seldom comes more often than this.
const watchers = [
  { path: "/api/overview", period: 1000 },
  { path: "/metrics", period: 5000 },
];

async function fill(port, count, command) {
  const client = new Redis(port);
  const script = `for i = ARGV[1], ARGV[2] do redis.call('${command}', '${command}:' .. i, 'x') end`;
  for (let first = 1; first <= count; first += 100_000)
    await client.eval(script, 0, first, Math.min(first + 99_999, count));
  client.disconnect();
}

async function withServer(httpPort, use) {
  const folder = mkdtempSync(join(options.build, "bench-data-"));
  const flags = ["--port", "0", "--http-port", httpPort, "--dir", folder];
  const server = spawn(join(options.build, "millrace"), flags, { stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(server, "exit");
  try {
    let log = "";
    const port = await new Promise((resolve, reject) => {
      exited.then(() => reject(new Error(log)));
      server.stderr.on("data", (text) => {
        const ready = /connections on 127.0.0.1:(\d+)\n/.exec((log += text));
        if (ready) resolve(Number(ready[1]));
      });
    });
    await fill(port, Number(options.queues), "RPUSH");
    await fill(port, Number(options.keys), "SET");
    return await use({ port, dashboard: /dashboard is at (\S+)/.exec(log)?.[1] });
  } finally {
    server.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true });
  }
}

async function throughput({ port }) {
  const flags = ["--port", port, "--only", options.only, "--rounds", 1, "--seconds", options.seconds];
  const { stdout } = await promisify(execFile)(join(options.build, "millrace-bench"), flags);
  return Number(/\| Millrace[^|]*\| *([\d,]+)/.exec(stdout)[1].replaceAll(",", ""));
}

async function look(server, path) {
  const response = await fetch(server.dashboard + path);
  const text = await response.text();
  if (!response.ok) throw new Error(`${path}: ${text}`);
}

async function throughputWhileWatched(server) {
  let isDone = false;
  const watching = watchers.map(async ({ path, period }) => {
    for (; !isDone; await setTimeout(period)) await look(server, path);
  });
  const [result] = await Promise.all([throughput(server).finally(() => (isDone = true)), ...watching]);
  return result;
}

const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
const spell = (number) => Math.round(number).toLocaleString("en");

await withServer("off", (bare) =>
  withServer("0", async (served) => {
    await look(served, "/metrics"); // The first look reads every queue, once.
    const cases = [
      { name: "No HTTP port", measure: () => throughput(bare), runs: [] },
      { name: "Nobody looks", measure: () => throughput(served), runs: [] },
      { name: "Dashboard and scraper", measure: () => throughputWhileWatched(served), runs: [] },
    ];
    for (let round = 0; round < Number(options.rounds); ++round) {
      for (const { measure, runs } of round % 2 === 0 ? cases : cases.toReversed()) runs.push(await measure());
    }
    console.log(`| ${options.only} | Messages/s | Min - max | To no HTTP port |\n|---|---:|---:|---:|`);
    for (const { name, runs } of cases) {
      const ratio = median(runs.map((run, round) => run / cases[0].runs[round]));
      console.log(
        `| ${name} | ${spell(median(runs))} | ${spell(Math.min(...runs))} - ${spell(Math.max(...runs))} | ${ratio.toFixed(3)} |`,
      );
    }
  }),
);
