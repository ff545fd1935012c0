import { test } from "node:test";
import { Broker } from "./broker.js";
import { converse, lines, User } from "./chat.js";
import { Child, until } from "./child.js";

function scenario(name, adapter, body) {
  test(`${name}, ${adapter} adapter`, async () => {
    const broker = await new Broker().start();
    const servers = [0, 1].map(() => new Child("socketio.js", broker.port, adapter));
    let users = [];
    try {
      await until(() => servers.every((server) => server.messages.length));
      users = servers.map((server) => new User(server.messages[0]));
      await converse(users, "before");
      await body(broker, users, servers);
      await converse(users, "after");
    } finally {
      for (const user of users) user.socket.close();
      await Promise.all(servers.map((server) => server.kill()));
      await broker.remove();
    }
  });
}

// Pub/sub delivers at most once, on any server. These adapters promise only to carry on once they have resubscribed.
for (const adapter of ["classic", "sharded"]) {
  scenario("two servers share a room again after kill -9", adapter, async (broker) => {
    await broker.kill();
    await broker.start();
  });
}

scenario("a server catches up on what was accepted before kill -9", "streams", async (broker, [alice, bob], servers) => {
  servers[1].process.kill("SIGSTOP");
  alice.say(lines("missed"));
  await alice.socket.emitWithAck("settle");
  await broker.kill();
  await broker.start();
  servers[1].process.kill("SIGCONT");
  await bob.expect(lines("missed"));
});
