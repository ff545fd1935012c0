// Users of the servers in workers/socketio.js.

import assert from "node:assert/strict";
import { io } from "socket.io-client";
import { until } from "./child.js";

/** A user in the room. `heard` gathers the lines of the others. */
export class User {
  heard = [];
  probe = null;

  constructor(port) {
    this.socket = io(`ws://127.0.0.1:${port}`, { transports: ["websocket"] });
    this.socket.on("line", (line) => this.heard.push(line));
    this.socket.on("probe", (probe) => (this.probe = probe));
  }

  say(lines) {
    for (const line of lines) this.socket.emit("say", "line", line);
  }

  async expect(lines) {
    await until(() => this.heard.length >= lines.length);
    assert.deepEqual(this.heard.splice(0), lines);
  }
}

export const lines = (topic) =>
  Array.from({ length: 50 }, (_, n) => (n % 2 ? `${topic} ${n}` : Buffer.from([n, 13, 10, 255])));

/** Waits until each server listens, since what is published before that is not kept, and then talks both ways. */
export async function converse([alice, bob], topic) {
  await until(() => {
    for (const user of [alice, bob]) user.socket.emit("say", "probe", topic);
    return alice.probe === topic && bob.probe === topic;
  });
  for (const [speaker, listener] of [[alice, bob], [bob, alice]]) {
    speaker.say(lines(topic));
    await listener.expect(lines(topic));
  }
  await until(async () => (await alice.socket.emitWithAck("count")) === 2);
}
