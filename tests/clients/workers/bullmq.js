import { once } from "node:events";
import { Worker } from "bullmq";

const [port, options = "{}"] = process.argv.slice(2);
const connection = { host: "127.0.0.1", port: Number(port), retryStrategy: () => 50, ...JSON.parse(options) };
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
new Worker("squares", square, { connection, concurrency: 4, ...recovery }).on("error", () => {});
