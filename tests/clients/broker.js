import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** The program that $MILLRACE names, on a free port and a temporary data folder. */
export class Broker {
  port = 0;
  folder = mkdtempSync(join(tmpdir(), "millrace-test-"));
  #process;

  async start() {
    const flags = ["--port", String(this.port), "--http-port", "0", "--dir", this.folder];
    this.#process = spawn(process.env.MILLRACE, flags, { stdio: ["ignore", "inherit", "pipe"] });
    let log = "";
    this.port = await new Promise((resolve, reject) => {
      this.#process.once("exit", () => reject(new Error(log)));
      this.#process.stderr.on("data", (text) => {
        log += text;
        const ready = /Ready to accept connections on 127.0.0.1:(\d+)\n/.exec(log);
        if (ready) resolve(Number(ready[1]));
      });
    });
    this.dashboard = /The dashboard is at (\S+)/.exec(log)[1];
    return this;
  }

  async kill() {
    this.#process.kill("SIGKILL");
    await once(this.#process, "exit");
  }

  async remove() {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }
}
