// Goes through every page and action of the dashboard in Chromium, with hostile names and payloads on screen.

import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, test } from "node:test";

import Redis from "ioredis";

import { Broker } from "./broker.js";
import { launchBrowser } from "./browser.js";
import { until } from "./child.js";
import { Cluster, Group } from "./group.js";

const markup = `<img src=//evil.invalid onerror=alert(1)>"'&#+%41`;
/** It has markup, what is special in a URL, a byte that is not UTF-8, a NUL and a right-to-left override. */
const hostile = (name) => Buffer.concat([Buffer.from(name + markup), Buffer.of(0xff, 0), Buffer.from("é\u202e")]);
const shown = (name) => String.raw`${name}${markup}\xff\x00é\xe2\x80\xae`;
const hour = 3_600_000;

let broker, browser, redis, page, problems, origins;

before(async () => {
  [broker, browser] = await Promise.all([new Broker().start(), launchBrowser()]);
  redis = new Redis(broker.port);
});

after(async () => {
  redis?.disconnect();
  await Promise.all([browser?.close(), broker?.remove()]);
});

beforeEach(async () => {
  await redis.flushall();
  problems = [];
  origins = [broker.dashboard];
  page = await browser.newPage();
  page.setDefaultTimeout(60_000);
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("dialog", (dialog) => problems.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
  await page.route(
    (url) => !origins.includes(url.origin),
    (route) => problems.push(`a request to ${route.request().url()}`) && route.abort(),
  );
});

afterEach(async () => {
  const injected = await page.locator("main img[onerror], dialog img").count();
  await page.close();
  assert.deepEqual({ injected, problems }, { injected: 0, problems: [] });
});

const open = (path) => page.goto(`${broker.dashboard}/#/${path}`);
const see = (text, within = page) => within.getByText(text).first().waitFor();
const row = (text) => page.getByRole("row").filter({ hasText: text });
const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
const dialog = () => page.getByRole("dialog");

test("finds a queue among many, and reads its messages", async () => {
  const filling = redis.pipeline();
  for (let i = 1; i <= 60; ++i) filling.rpush(`plain:${i}`, ...Array(i + 2).fill("x"));
  await filling.rpush(hostile("list"), hostile("payload"), `${"long ".repeat(1000)}end`).exec();

  await open("");
  await see("in 61 queues");
  await follow("Queues");
  await see("1–50 of 61");
  await press("Next");
  await see(shown("list"));
  await press("Depth");
  await see("1–50 of 61");
  assert.ok((await page.getByRole("row").nth(1).innerText()).includes(shown("list")));
  await page.keyboard.press("/");
  await page.keyboard.type("ONERROR");
  await see("1–1 of 1");

  await follow(shown("list"));
  await press("Read", row(shown("payload")));
  assert.equal(await dialog().locator("pre").innerText(), shown("payload"));
  await page.keyboard.press("Escape");
  await press("Read", row("long long"));
  await see("long end", dialog());
});

test("pauses and resumes a group, and redrives its dead letters", async () => {
  const [stream, group, dead] = [hostile("stream"), hostile("group"), hostile("dead")];
  const policy = async () => (await redis.callBuffer("QINFO", stream, "GROUP", group))[1];
  const take = async () =>
    (await redis.xreadgroup("GROUP", group, hostile("worker"), "STREAMS", stream, ">"))?.[0][1].map(([id]) => id);
  await redis.xgroup("CREATE", stream, group, "$", "MKSTREAM");
  await redis.call("QPOLICY", stream, group, "DEAD", dead, "MAXPENDING", 7);
  for (const name of ["first", "second", "third"]) await redis.xadd(stream, "*", hostile("field"), hostile(name));
  const ids = await take();
  await redis.call("XNACK", stream, group, "FATAL", "IDS", 2, ids[0], ids[1]);
  const original = await policy();

  await open("groups");
  await follow(shown("group"));
  await press("Read", row(ids[2]).filter({ hasText: shown("worker") }));
  await see(shown("third"), dialog());
  await press("Close");

  await press("Pause");
  await press("Pause group");
  await see("The group is paused.");
  await press("Redrive", row(shown("second")));
  await see("Redrove 1 letter.");
  assert.equal(await redis.xlen(dead), 1);
  assert.equal(await take(), undefined);

  await press("Resume");
  await press("Resume group");
  await see("The group is resumed.");
  assert.deepEqual(await policy(), original);
  assert.deepEqual(await take(), [ids[1]]);

  await press("Redrive oldest 100");
  await press("Redrive", dialog());
  await see("No dead letters");
  assert.deepEqual(await take(), [ids[0]]);

  await redis.call("QPOLICY", stream, group, "DEAD", dead, "MAXPENDING", 0);
  await press("Resume");
  await see("from before the pause is not known", dialog());
  await dialog().getByRole("spinbutton").fill("7");
  await press("Resume group");
  await page.getByRole("button", { name: "Pause" }).waitFor();
  assert.deepEqual(await policy(), original);
});

test("reads, runs and cancels scheduled messages", async () => {
  const [set, target] = [hostile("set"), hostile("target")];
  for (const name of ["wanted", "unwanted", "left"]) {
    await redis.call("QDELAY", set, hostile(`[${name}]`), "IN", hour, "RPUSH", target, hostile(name));
  }

  await open("schedule");
  await press(shown("[wanted]"));
  assert.equal(await dialog().locator("pre").innerText(), shown("wanted"));
  await press("Close");

  await press("Cancel", row("[left]"));
  await press("Back");
  await press("Cancel", row("[unwanted]"));
  await press("Cancel message");
  await see("The message is cancelled.");

  await follow(shown("set"));
  await see("Lowest");
  await press("Run now", row("[wanted]"));
  await press("Run now", dialog());
  await until(() => redis.llen(target));
  assert.deepEqual(await redis.lrangeBuffer(target, 0, -1), [hostile("wanted")]);
  assert.deepEqual(await redis.zrangeBuffer(set, 0, -1), [hostile("[left]")]);
});

test("lists clients, and tails a channel until the page is left", async (context) => {
  const channel = hostile("channel");
  const subscribers = async () => (await redis.pubsub("NUMSUB", channel))[1];
  const listener = new Redis(broker.port, { connectionName: "<script>alert(1)</script>" });
  context.after(() => listener.disconnect());
  await listener.subscribe(channel);

  await open("channels");
  await press("Tail", row(shown("channel")));
  await until(async () => (await subscribers()) === 2);
  await redis.publish(channel, hostile("news"));
  await press(shown("news"));
  assert.equal(await dialog().locator("pre").innerText(), shown("news"));
  await press("Close");

  await follow("Clients");
  await see("subscribed", row("<script>alert(1)</script>"));
  await until(async () => (await subscribers()) === 1);
});

test("says nothing of roles on a broker that is alone", async () => {
  await open("nodes");
  await see("This broker is alone");
  await follow("Overview");
  await page.getByRole("link", { name: "Nodes" }).waitFor({ state: "detached" });
  assert.equal(await page.locator(".role").count(), 0);
});

test("shows a group's roles, and sends a follower's actions to the leader", async (context) => {
  const group = await new Group().start();
  context.after(() => group.remove());
  const leader = await group.settledLeader();
  const follower = group.nodes.find((node) => node.port !== leader.port);
  origins = [`http://127.0.0.1:${follower.http_port}`];
  await group.ask(leader, "QDELAY", "later", "reminder", "IN", hour, "RPUSH", "mail", "x");

  await page.goto(`${origins[0]}/#/schedule`);
  await see("Follower · read-only");
  await press("Cancel", row("reminder"));
  await see(`Use the dashboard of its leader, the node ${leader.address}.`);
  assert.equal(await dialog().count(), 0);

  await follow("Nodes");
  await see("3 of 3");
  await see("Leader", row(leader.address));
  await see("Follower", row("this node").filter({ hasText: follower.address }));

  await group.ask(leader, "FAILOVER", "TO", "127.0.0.1", follower.port);
  await see("Follower", row(leader.address));
  await see("Greatest lag");
  await see("Leader", page.locator(".role").filter({ hasNotText: "No" }));
  await follow("Schedule");
  await press("Cancel", row("reminder"));
  await press("Cancel message");
  await see("The message is cancelled.");
  await page.goto("about:blank"); // Before the group goes.
});

test("shows a cluster's shards, and a queue only while its slot is here", async (context) => {
  const cluster = await new Cluster().start();
  context.after(() => cluster.remove());
  const [a, b] = await cluster.settledLeaders();
  origins = [`http://127.0.0.1:${a.http_port}`];
  await cluster.ask(a, "QDELAY", "{b}later", "reminder", "IN", hour, "RPUSH", "{b}mail", "x");

  await page.goto(`${origins[0]}/#/schedule`);
  await see("reminder");
  await follow("Shards");
  await see("Healthy", row(b.address));
  await see("0–8191", row(a.address));
  await cluster.run("move", String(await cluster.ask(a, "CLUSTER", "KEYSLOT", "b")), "b");
  await see("0–3299, 3301–8191", row(a.address));
  await follow("Schedule");
  await see("Nothing is scheduled");
  await page.goto("about:blank"); // Before the cluster goes.
});

test("asks for a login, and shows that user's keys only", async (context) => {
  await redis.pipeline().rpush("mine", "x").rpush("theirs", "x").exec();
  await redis.acl("SETUSER", "reader", "on", ">pässword", "~mine", "+@read");
  await redis.config("SET", "requirepass", "secret");
  context.after(() => redis.config("SET", "requirepass", ""));

  await open("queues");
  await page.getByLabel("User").fill("reader");
  await page.getByLabel("Password").fill("wrong");
  await page.keyboard.press("Enter");
  await see("The user name or password is wrong.");
  await page.getByLabel("Password").fill("pässword");
  await page.keyboard.press("Enter");
  await see("1–1 of 1");
  await see("mine");
  await follow("Clients");
  await see("You may not see this");
  await press("Log out");
  await page.getByLabel("Password").waitFor();

  // The browser itself reports each refusal.
  assert.deepEqual(
    problems.splice(0).map((text) => /status of (\d+)/.exec(text)?.[1]),
    ["401", "403"],
  );
});
