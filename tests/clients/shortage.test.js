import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Queue, Worker } from "bullmq";
import Redis from "ioredis";
import { Broker } from "./broker.js";
import { until } from "./child.js";

test("workers drain a queue while its producers are out of memory", async () => {
  const broker = await new Broker().start();
  const connection = { host: "127.0.0.1", port: broker.port };
  const queue = new Queue("squares", { connection, defaultJobOptions: { attempts: 2, backoff: 10 } });
  const client = new Redis(connection);
  const errors = [];
  let worker;
  try {
    const kinds = [{}, { delay: 100 }, { priority: 1 }];
    await queue.addBulk([...Array(90).keys()].map((n) => ({ name: "square", data: n, opts: kinds[n % kinds.length] })));
    // This job's worker has died, so it comes back only by a check for stalled jobs.
    const dead = new Worker("squares", null, { connection, lockDuration: 100 });
    await dead.getNextJob("token");
    await dead.close(true);

    await client.config("SET", "maxmemory", "1");
    await assert.rejects(queue.add("square", 0), /OOM/);
    await assert.rejects(queue.add("square", 0, { delay: 1000 }), /OOM/);
    assert.equal(await client.get("bull:squares:id"), "90");

    const square = async (job) => {
      if (job.data % 10 === 1 && job.attemptsMade === 0) throw new Error("try again");
      if (job.data === 45) await setTimeout(3000); // Its lock must be extended.
      await job.updateProgress(50);
      return job.data ** 2;
    };
    worker = new Worker("squares", square, { connection, concurrency: 4, lockDuration: 2000, stalledInterval: 200 });
    worker.on("error", (error) => errors.push(error));
    await until(async () => errors.length > 0 || (await queue.getJobCountByTypes("completed", "failed")) === 90);
    assert.deepEqual(errors, []);
    assert.equal(await queue.getCompletedCount(), 90);
    await assert.rejects(queue.add("square", 0), /OOM/);
  } finally {
    await Promise.all([worker?.close(true), queue.close(), client.quit()]);
    await broker.remove();
  }
});
