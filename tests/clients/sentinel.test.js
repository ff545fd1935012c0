// BullMQ and ioredis, configured for Redis Sentinel, on a group that changes its leader while jobs are on their way.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Queue } from "bullmq";
import Redis from "ioredis";

import { Child, until } from "./child.js";
import { Group } from "./group.js";

const password = "secret";
let group, connection;

before(async () => {
  group = await new Group().start(password);
  const sentinels = group.nodes.map(({ port }) => ({ host: "127.0.0.1", port }));
  connection = { sentinels, name: group.name, password, sentinelPassword: password };
  Object.assign(connection, { sentinelCommandTimeout: 1000, failoverDetector: true });
});

after(() => group?.remove());

async function runJobsAcross(context, depose) {
  const leader = await group.settledLeader();
  await group.ask(leader, "FLUSHALL");
  const queue = new Queue("squares", { connection: { ...connection, retryStrategy: () => 50 } });
  queue.on("error", () => {});
  const workers = [0, 1].map(() => new Child("bullmq.js", 0, JSON.stringify(connection)));
  context.after(() => Promise.all([...workers.map((worker) => worker.kill()), queue.close()]));

  const accepted = [];
  const addUntil = async (isEnough) => {
    await until(async () => {
      const n = accepted.length;
      accepted.push(await queue.add(n % 2 ? "flaky" : "plain", { n }, { attempts: 2, delay: n % 3 ? 0 : 100 }));
      return isEnough();
    });
  };
  await addUntil(() => workers.every((worker) => worker.messages.length >= 5));
  const enough = accepted.length + 30;
  await Promise.all([addUntil(() => accepted.length >= enough), depose(leader)]);

  await until(async () => (await Promise.all(accepted.map((job) => job.isCompleted()))).every(Boolean));
  const results = await Promise.all(accepted.map(async (job) => (await queue.getJob(job.id)).returnvalue));
  assert.deepEqual(
    results,
    accepted.map((_, n) => n ** 2),
  );
  assert.notEqual((await group.settledLeader()).port, leader.port);
}

test("BullMQ completes every accepted job across a handover", (context) =>
  runJobsAcross(context, (leader) => group.ask(leader, "SENTINEL", "FAILOVER", group.name)));

test("BullMQ completes every accepted job across kill -9 of the leader", (context) =>
  runJobsAcross(context, (leader) => process.kill(leader.pid, "SIGKILL")));

test("ioredis learns of the other nodes from one, and leaves a leader that has frozen", async (context) => {
  const leader = await group.settledLeader();
  const { port } = group.nodes.find((node) => node.port !== leader.port);
  const client = new Redis({ ...connection, sentinels: [{ host: "127.0.0.1", port }] });
  client.on("error", () => {});
  context.after(() => client.disconnect());
  await client.rpush("frozen", "before");
  const listens = async (node) => (await group.ask(node, "PUBSUB", "NUMSUB", "+switch-master"))[1] > 0;
  await until(async () => (await Promise.all(group.nodes.map(listens))).every(Boolean));

  // Its connections stay open, so only the announcement can move the client.
  process.kill(leader.pid, "SIGSTOP");
  try {
    assert.equal(await client.rpush("frozen", "after"), 2);
  } finally {
    process.kill(leader.pid, "SIGCONT");
  }
});
