import { once } from "node:events";
import { Worker } from "bullmq";
import Redis from "ioredis";

const [port, options = "{}"] = process.argv.slice(2);
const { seeds, prefix, ...others } = JSON.parse(options);
const connection = seeds
  ? new Redis.Cluster(seeds, { redisOptions: { maxRetriesPerRequest: null } }).on("error", () => {})
  : { host: "127.0.0.1", port: Number(port), retryStrategy: () => 50, ...others };
const released = once(process, "message");
process.on("disconnect", () => process.exit());

async function square(job) {
  if (job.name === "sum") return Object.values(await job.getChildrenValues()).reduce((a, b) => a + b);
  process.send(job.data.n);
  if (job.data.held) await released;
  if (job.name === "flaky" && job.attemptsMade === 0) throw new Error("try again");
  return job.data.n ** 2;
}

// A job whose delivery was lost in the crash comes back once its lock has run out, so the lock is short.
const recovery = { lockDuration: 2000, stalledInterval: 500, maxStalledCount: 1000, runRetryDelay: 50 };
new Worker("squares", square, { connection, prefix, concurrency: 4, ...recovery }).on("error", () => {});
