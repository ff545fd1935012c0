import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import Redis from "ioredis";
import { Broker } from "./broker.js";

test("ioredis blocks, subscribes and pipelines over TLS", async (context) => {
  const folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  context.after(() => rmSync(folder, { recursive: true }));
  execFileSync(fileURLToPath(new URL("certificates.sh", import.meta.url)), { cwd: folder });
  Object.assign(process.env, {
    MILLRACE_TLS_PORT: "0",
    MILLRACE_TLS_CERT_FILE: join(folder, "server.crt"),
    MILLRACE_TLS_KEY_FILE: join(folder, "server.key"),
    MILLRACE_TLS_CA_CERT_FILE: join(folder, "ca.crt"),
  });
  const broker = await new Broker().start();
  const plain = new Redis({ port: broker.port, host: "127.0.0.1" });
  const clients = [plain];
  try {
    const port = Number((await plain.config("GET", "tls-port"))[1]);
    const [ca, cert, key] = ["ca.crt", "client.crt", "client.key"].map((name) => readFileSync(join(folder, name)));
    const [worker, subscriber] = [0, 1].map(() => new Redis({ port, host: "127.0.0.1", tls: { ca, cert, key } }));
    clients.push(worker, subscriber);

    const taken = worker.blpop("jobs", 0);
    await plain.rpush("jobs", "one");
    assert.deepEqual(await taken, ["jobs", "one"]);

    await subscriber.subscribe("news");
    const received = once(subscriber, "message");
    await worker.publish("news", "hello");
    assert.deepEqual(await received, ["news", "hello"]);

    const jobs = Array.from({ length: 5000 }, (_, number) => `job ${number}`);
    await worker.pipeline(jobs.map((job) => ["rpush", "jobs", job])).exec();
    assert.deepEqual(await worker.lpop("jobs", jobs.length), jobs);
  } finally {
    for (const client of clients) client.disconnect();
    await broker.remove();
  }
});
