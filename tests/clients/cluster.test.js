// ioredis Cluster, BullMQ and Socket.IO's sharded adapter, all at work while their slots move and a leader dies.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";

import { Queue } from "bullmq";
import Redis from "ioredis";

import { converse, User } from "./chat.js";
import { Child, until } from "./child.js";
import { Cluster } from "./group.js";

const prefix = "{jobs}"; // It starts on the same shard as the room's channel.
const roomChannel = "socket.io#/#room#";
let cluster, redis, queue, workers, servers, users;
const accepted = [];

before(async () => {
  cluster = await new Cluster().start();
  const seeds = cluster.nodes.map(({ port }) => ({ host: "127.0.0.1", port }));
  redis = new Redis.Cluster(seeds, { maxRedirections: 200 }).on("error", () => {});
  queue = new Queue("squares", { prefix, connection: redis }).on("error", () => {});
  workers = [0, 1].map(() => new Child("bullmq.js", 0, JSON.stringify({ seeds, prefix })));
  servers = [0, 1].map(() => new Child("socketio.js", seeds[0].port, "cluster"));
  await until(() => servers.every((server) => server.messages.length));
  users = servers.map((server) => new User(server.messages[0]));
});

after(async () => {
  for (const user of users ?? []) user.socket.close();
  await Promise.all([...(workers ?? []), ...(servers ?? [])].map((child) => child.kill()));
  redis?.disconnect();
  await cluster?.remove();
});

async function addJobs(isEnough) {
  await until(async () => {
    const n = accepted.length;
    const options = { jobId: `job-${n}`, attempts: 2, delay: n % 3 ? 0 : 100 };
    accepted.push(await queue.add(n % 2 ? "flaky" : "plain", { n }, options));
    return isEnough();
  });
}

async function expectAllWorking(topic) {
  const enough = accepted.length + 6;
  await addJobs(() => accepted.length >= enough);
  await until(async () => (await queue.getCompletedCount()) === accepted.length);
  const results = await Promise.all(accepted.map(async (job) => (await queue.getJob(job.id)).returnvalue));
  assert.deepEqual(
    results,
    accepted.map((_, n) => n ** 2),
  );
  await converse(users, topic);
}

/** Each shard's leader, the one that has the jobs first. */
async function leaders() {
  const all = await cluster.settledLeaders();
  const hasJobs = await cluster.ask(all[0], "EXISTS", prefix).then(
    () => true,
    () => false,
  );
  return hasJobs ? all : all.toReversed();
}

async function moveAway([source, target]) {
  const slots = (await cluster.ask(source, "CLUSTER", "SLOTS")).filter(([, , [, port]]) => port === source.port);
  const ranges = slots.map(([first, last]) => `${first}-${last}`).join();
  await cluster.run("move", ranges, target.group, "--slots-per-move=16384");
}

test("ioredis spreads keys over the shards, and runs a transaction and a script in one", async () => {
  await Promise.all([redis.set("a", 1), redis.set("b", 2)]);
  const counts = await Promise.all(redis.nodes("master").map((node) => node.keys("?")));
  assert.deepEqual(counts.toSorted(), [["a"], ["b"]]);
  assert.deepEqual(await redis.multi().incr("a").rpush("{a}list", "x").exec(), [
    [null, 2],
    [null, 1],
  ]);
  assert.equal(await redis.eval("return redis.call('LLEN', '{a}list')", 1, "a"), 1);
  await assert.rejects(redis.mget("a", "b"), /CROSSSLOT/);
  await expectAllWorking("at first");
});

test("blocked workers and shard subscribers follow their slots", async () => {
  const [source, target] = await leaders();
  const count = async (node, field) => Number((await cluster.ask(node, "INFO")).match(`${field}:(\\d+)`)[1]);
  await until(async () => (await count(source, "blocked_clients")) === workers.length);
  assert.deepEqual(await cluster.ask(source, "PUBSUB", "SHARDNUMSUB", roomChannel), [roomChannel, servers.length]);
  await moveAway([source, target]);
  await until(async () => (await count(target, "blocked_clients")) === workers.length);
  await expectAllWorking("moved");
  assert.equal(await count(source, "pubsubshard_channels"), 0);
});

test("no job is lost while the slots move under load", async () => {
  let isMoved = false;
  await Promise.all([addJobs(() => isMoved), moveAway(await leaders()).finally(() => (isMoved = true))]);
  await expectAllWorking("moved back");
});

test("no job is lost across kill -9 of the leader, which stays down", async () => {
  const [leader] = await leaders();
  const enough = accepted.length + 6;
  await addJobs(() => accepted.length >= enough);
  process.kill(leader.pid, "SIGKILL");
  await expectAllWorking("failed over");
});
