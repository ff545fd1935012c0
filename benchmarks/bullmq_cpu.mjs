// Server CPU for each BullMQ job, added and processed, on each of the given servers in turn.
// Usage: ./dev bench bullmq [--jobs N] [--rounds N] [PEER...]

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { createServer } from "node:net";
import { basename, dirname, join } from "node:path";
import { parseArgs } from "node:util";

const { Queue, Worker } = createRequire(new URL("../tests/clients/", import.meta.url))("bullmq");
const concurrency = 50;
const microsPerTick = 10_000;

const { values: options, positionals: peers } = parseArgs({
  allowPositionals: true,
  options: {
    millrace: { type: "string" },
    jobs: { type: "string", default: "20000" },
    rounds: { type: "string", default: "3" },
  },
});

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** User and system time of all its threads, and of its children that have ended. */
function cpuMicros(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0) * microsPerTick;
}

async function runJobs(queue, worker, count) {
  let completed = 0;
  const finished = new Promise((resolve) => worker.on("completed", () => ++completed === count && resolve()));
  let added = 0;
  const produce = async () => {
    while (added < count) await queue.add("job", { number: added++, text: "x".repeat(200) }, { removeOnComplete: 1000 });
  };
  await Promise.all([finished, ...Array.from({ length: concurrency }, produce)]);
  assert.equal(await queue.count(), 0);
}

async function measure(program) {
  const folder = mkdtempSync(join(dirname(options.millrace), "bench-data-"));
  const connection = { host: "127.0.0.1", port: await freePort() };
  const flags = ["--bind", connection.host, "--port", connection.port, "--dir", folder];
  const durable = program === options.millrace ? ["--http-port", "0"] : ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
  const server = spawn(program, [...flags, ...durable], { stdio: "ignore" });
  const queue = new Queue("bench", { connection });
  const worker = new Worker("bench", async (job) => job.data.number, { connection, concurrency });
  // They retry until the server is up.
  for (const client of [queue, worker]) client.on("error", (error) => assert.equal(error.code, "ECONNREFUSED"));
  try {
    await runJobs(queue, worker, 1000);
    const before = cpuMicros(server.pid);
    await runJobs(queue, worker, Number(options.jobs));
    return (cpuMicros(server.pid) - before) / Number(options.jobs);
  } finally {
    await Promise.all([worker.close(), queue.close()]);
    server.kill();
    await once(server, "exit");
    rmSync(folder, { recursive: true });
  }
}

const results = new Map([options.millrace, ...peers].map((program) => [program, []]));
for (let round = 0; round < Number(options.rounds); ++round) {
  for (const [program, runs] of results) runs.push(await measure(program));
}
console.log("| Server | CPU per job, µs | Min - max |\n|---|---:|---:|");
for (const [program, runs] of results) {
  const sorted = runs.map(Math.round).sort((a, b) => a - b);
  console.log(`| ${basename(program)} | ${sorted[sorted.length >> 1]} | ${sorted[0]} - ${sorted.at(-1)} |`);
}
