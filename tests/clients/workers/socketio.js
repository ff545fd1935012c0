import { createServer } from "node:http";
import { createAdapter, createShardedAdapter } from "@socket.io/redis-adapter";
import { createAdapter as createStreamsAdapter } from "@socket.io/redis-streams-adapter";
import Redis from "ioredis";
import { Server } from "socket.io";

// The streams adapter makes its own copies of the client, and ioredis logs the errors that nobody listens for.
class Client extends Redis {
  constructor() {
    super({ host: "127.0.0.1", port: Number(process.argv[2]), retryStrategy: () => 50, maxRetriesPerRequest: null });
    this.on("error", () => {});
  }

  duplicate() {
    return new Client();
  }
}

const isCluster = process.argv[3] === "cluster";
const clusterClient = () =>
  new Redis.Cluster([{ host: "127.0.0.1", port: Number(process.argv[2]) }], {
    shardedSubscribers: true,
    slotsRefreshInterval: 500,
    maxRedirections: 200,
  }).on("error", () => {});

const publisher = isCluster ? clusterClient() : new Client();
const adapters = {
  classic: () => createAdapter(publisher, new Client()),
  sharded: () => createShardedAdapter(publisher, new Client()),
  cluster: () => createShardedAdapter(publisher, clusterClient()),
  streams: () => createStreamsAdapter(publisher),
};

const http = createServer();
const io = new Server(http, { adapter: adapters[process.argv[3]]() });
io.on("connection", (socket) => {
  socket.join("room");
  socket.on("say", (event, ...values) => socket.to("room").emit(event, ...values));
  // Replies come in order, so by the answer the broker has accepted all that was said before.
  socket.on("settle", (answer) => setImmediate(() => publisher.ping().then(answer)));
  socket.on("count", (answer) => io.in("room").fetchSockets().then((all) => answer(all.length), () => answer(null)));
});
http.listen(0, "127.0.0.1", () => process.send(http.address().port));
process.on("disconnect", () => process.exit());
