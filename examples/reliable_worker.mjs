export async function work(redis, name, handle) {
  await redis.xgroup("CREATE", "jobs", "workers", "0", "MKSTREAM").catch(() => {}); // The group may exist already.
  await redis.call("QPOLICY", "jobs", "workers", "LEASE", 30000, "BACKOFF", 100, 60000, "MAXDELIVERIES", 5, "DEAD", "jobs:dead");
  await redis.call("QLIMIT", "jobs", "MAXLEN", 1000000, "DELACKED");
  for (;;) {
    const [[, [[id, fields]]]] = await redis.xreadgroup("GROUP", "workers", name, "COUNT", 1, "BLOCK", 0, "STREAMS", "jobs", ">");
    try {
      await handle(fields);
      await redis.xack("jobs", "workers", id);
    } catch (error) {
      console.error(`job ${id} failed:`, error);
      await redis.call("XNACK", "jobs", "workers", "FAIL", "IDS", 1, id);
    }
  }
}
