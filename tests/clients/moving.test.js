import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Queue } from "bullmq";
import { Broker } from "./broker.js";
import { Child, until } from "./child.js";

// $REDIS_SERVERS can name others, with colons between. Debian's redis-check-rdb is the server under that name.
const programs = (process.env.REDIS_SERVERS ?? "redis-check-rdb").split(":");
const kinds = [
  { name: "plain" },
  { name: "delayed", opts: { delay: 100 } },
  { name: "urgent", opts: { priority: 1 } },
  { name: "flaky", opts: { attempts: 2, backoff: 10 } },
];

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Starts a program, and waits until it says something that matches. */
async function launch(t, program, args, ready, options) {
  const child = spawn(program, args.map(String), { stdio: ["ignore", "pipe", "pipe"], ...options });
  const launched = { child, output: "", closed: once(child, "close") };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (launched.output += text));
  t.after(() => child.kill("SIGKILL"));
  await until(() => ready.test(launched.output) || child.exitCode !== null);
  assert.match(launched.output, ready);
  return launched;
}

function fleetOn(t, port) {
  const queue = new Queue("squares", { connection: { host: "127.0.0.1", port } });
  const workers = [0, 1].map(() => new Child("bullmq.js", port));
  const stop = () => Promise.all([...workers.map((worker) => worker.kill()), queue.close()]);
  t.after(stop);
  return { queue, workers, stop };
}

for (const program of programs) {
  test(`a fleet moves from a running ${program} with no job lost`, async (t) => {
    const [port, folder, broker] = [await freePort(), mkdtempSync(join(tmpdir(), "millrace-test-")), new Broker()];
    const flags = ["--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", "", "--repl-diskless-sync-delay", 0];
    await launch(t, program, flags, /ready to accept/i, { argv0: "redis-server" });
    const before = fleetOn(t, port);
    const ids = [];
    const add = async (count, held) => {
      const numbers = [...Array(count).keys()].map((n) => ids.length + n);
      const jobs = await before.queue.addBulk(numbers.map((n) => ({ ...kinds[n % kinds.length], data: { n, held } })));
      ids.push(...jobs.map((job) => job.id));
    };

    await add(100, false);
    const source = `redis://127.0.0.1:${port}`;
    const importing = ["import", source, "--dir", broker.folder, "--quiet-seconds", 0];
    const follower = await launch(t, process.env.MILLRACE, importing, /Following/);
    await add(100, false);
    await until(async () => (await before.queue.getCompletedCount()) === 200);
    // Workers hang on these, so the move finds jobs that are active, waiting, prioritized and delayed.
    await add(100, true);
    await until(async () => (await before.queue.getActiveCount()) === 8);
    await before.stop();
    follower.child.kill("SIGUSR1");
    assert.deepEqual(await follower.closed, [0, null], follower.output);

    await broker.start();
    const after = fleetOn(t, broker.port);
    t.after(() => broker.remove().then(() => rmSync(folder, { recursive: true })));
    assert.equal(await after.queue.getCompletedCount(), 200);
    for (const worker of after.workers) worker.process.send("release");
    await until(async () => (await after.queue.getCompletedCount()) === ids.length);
    const results = await Promise.all(ids.map(async (id) => (await after.queue.getJob(id)).returnvalue));
    assert.deepEqual(results, ids.map((_, n) => n ** 2));
    assert.equal(await after.queue.getJobCountByTypes("waiting", "active", "delayed", "prioritized", "failed"), 0);
    assert.ok(after.workers.flatMap((worker) => worker.messages).every((n) => n >= 200), "a finished job ran again");
    assert.equal((await after.queue.add("plain", { n: 0 })).id, String(ids.length + 1));
  });
}
