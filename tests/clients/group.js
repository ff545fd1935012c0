import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

import Redis from "ioredis";

import { until } from "./child.js";

/** `millrace group try` on free ports and a temporary folder. It starts a node again soon after it has died. */
export class Group {
  folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  command = ["group", "try"];
  #launcher;
  #password;

  async start(password) {
    this.#password = password;
    const env = { ...process.env, ...(password && { MILLRACE_REQUIREPASS: password }) };
    this.#launcher = spawn(process.env.MILLRACE, [...this.command, "--dir", this.folder, "--port", "0"], { env });
    let log = "";
    await new Promise((resolve, reject) => {
      this.#launcher.once("exit", () => reject(new Error(log)));
      for (const stream of [this.#launcher.stdout, this.#launcher.stderr])
        stream.on("data", (text) => (log += text).includes("Ctrl-C") && resolve());
    });
    this.name = this.nodes[0].group;
    return this;
  }

  get roster() {
    return JSON.parse(readFileSync(join(this.folder, "running.json")));
  }

  /** Each has an `address`, `group`, `port`, `http_port` and `pid`. */
  get nodes() {
    return this.roster.nodes;
  }

  /** Sends one command to a node. */
  async ask({ port }, ...words) {
    const client = new Redis({ port, password: this.#password, enableReadyCheck: false, retryStrategy: null });
    try {
      return await client.on("error", () => {}).call(...words);
    } finally {
      client.disconnect();
    }
  }

  /** Waits until every node of the group is in sync, and gives the leader. */
  async settledLeader(group = this.name) {
    let leader;
    const isSettled = async (node) => {
      const info = await this.ask(node, "INFO", "replication").catch(() => "");
      const inSync = info.match(/state=online.*in_sync=1/g)?.length;
      return node.group === group && info.includes("phase:leading") && inSync === 2 && (leader = node);
    };
    await until(async () => (await Promise.all(this.nodes.map(isSettled))).some(Boolean));
    return leader;
  }

  async remove() {
    this.#launcher.kill();
    await once(this.#launcher, "exit");
    rmSync(this.folder, { recursive: true });
  }
}

/** `millrace cluster try`, with the shards a and b. A node that dies stays down. */
export class Cluster extends Group {
  command = ["cluster", "try", "--shards=2", "--restart-seconds=3600"];

  settledLeaders() {
    return Promise.all(["a", "b"].map((group) => this.settledLeader(group)));
  }

  /** Runs a subcommand of `millrace cluster`, and rejects if it fails. */
  run(...words) {
    const { cluster, etcd } = this.roster;
    return promisify(execFile)(process.env.MILLRACE, ["cluster", ...words, "--cluster", cluster, "--etcd", etcd.url]);
  }
}
