import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import Redis from "ioredis";
import { work } from "../../examples/reliable_worker.mjs";
import { Broker } from "./broker.js";

function scenario(name, body) {
  for (const protocol of [2, 3]) {
    test(`${name}, RESP${protocol}`, async () => {
      const broker = await new Broker().start();
      const clients = [0, 1].map(() => new Redis({ port: broker.port, host: "127.0.0.1", protocol }));
      try {
        await Promise.all(clients.map((client) => once(client, "ready")));
        await body(...clients, broker);
      } finally {
        for (const client of clients) client.disconnect();
        await broker.remove();
      }
    });
  }
}

scenario("a blocked worker gets a binary job", async (producer, worker) => {
  const job = Buffer.from([0, 13, 10, 255]);
  const taken = worker.brpopBuffer("jobs", 0);
  await producer.lpush("jobs", job);
  assert.deepEqual((await taken)[1], job);
  assert.equal(await worker.brpop("jobs", 0.01), null);
});

scenario("a pattern subscriber gets a message", async (publisher, subscriber) => {
  await subscriber.psubscribe("room.*");
  const received = once(subscriber, "pmessage");
  assert.equal(await publisher.publish("room.1", "hello"), 1);
  assert.deepEqual(await received, ["room.*", "room.1", "hello"]);
});

scenario("a group reads and acknowledges", async (producer, worker) => {
  await worker.xgroup("CREATE", "events", "workers", "$", "MKSTREAM");
  const read = worker.xreadgroup("GROUP", "workers", "one", "BLOCK", 0, "STREAMS", "events", ">");
  const id = await producer.xadd("events", "*", "kind", "mail");
  assert.deepEqual((await read).flat(Infinity), ["events", id, "kind", "mail"]);
  assert.equal(await worker.xack("events", "workers", id), 1);
});

scenario("a scheduled job outlives kill -9, and the worker reconnects to it", async (producer, worker, broker) => {
  for (const client of [producer, worker]) client.on("error", () => {});
  await producer.call("QDELAY", "later", "reminder", "IN", 3_600_000, "RPUSH", "jobs", "wake up");
  const taken = worker.blpop("jobs", 0);
  await broker.kill();
  await broker.start();
  await producer.zadd("later", "XX", 0, "reminder");
  assert.deepEqual(await taken, ["jobs", "wake up"]);
});

scenario("the guide's worker retries and dead-letters", async (producer, worker) => {
  for (const job of ["poison", "flaky", "fine"]) await producer.xadd("jobs", "*", "job", job);
  const attempts = { poison: 0, flaky: 0, fine: 0 };
  const working = work(worker, "one", async ([, job]) => {
    attempts[job] += 1;
    if (job === "poison" || (job === "flaky" && attempts[job] < 3)) throw job;
  });
  const letters = await Promise.race([working, producer.xread("BLOCK", 0, "STREAMS", "jobs:dead", 0)]);
  assert.deepEqual(letters.flat(Infinity).slice(2, 4), ["job", "poison"]);
  assert.deepEqual(attempts, { poison: 5, flaky: 3, fine: 1 });
  assert.equal(await producer.xlen("jobs"), 0);
});
