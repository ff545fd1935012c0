"""What Sentinel's clients, the frameworks on them and health checks see of a group. sentinel.test.js has BullMQ."""

import http.client
import json
import os
import signal
import socket
import sys
import tempfile
import threading
import unittest
from contextlib import closing, suppress
from pathlib import Path

import redis

import celery_test
import http_test
import sidekiq_test
from local_group import LocalGroup, wait_for

sys.path.append(str(Path(__file__).parents[1] / "differential"))
import resp  # noqa: E402

PASSWORD = "secret"
LOGIN = {"password": PASSWORD}
SENTINEL_OPTIONS = {**LOGIN, "socket_timeout": 1}
group = None


def setUpModule():
    global group
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="millrace-test-"))
    group = unittest.enterModuleContext(LocalGroup(folder, MILLRACE_REQUIREPASS=PASSWORD))


def ask(node, *words, protocol=2):
    """Gives the reply as it is on the wire."""
    connection = resp.Connection(socket.AF_INET, ("127.0.0.1", node["port"]))
    with connection.socket:
        connection.call("HELLO", protocol, "AUTH", "default", PASSWORD)
        return connection.call(*words)


def info(node):
    with redis.Redis(port=node["port"], **LOGIN) as client:
        return client.info("replication")


def fields(value):
    items = resp.items_of(value)
    return {name.decode(): item.decode() for name, item in zip(items[::2], items[1::2])}


def fetch(node, path):
    with closing(http.client.HTTPConnection("127.0.0.1", node["http_port"], timeout=60)) as connection:
        connection.request("GET", path, headers=http_test.basic("default", PASSWORD))
        response = connection.getresponse()
        return response.status, response.read().decode()


class GroupTestCase(unittest.TestCase):
    def setUp(self):
        self.leader = group.node(group.await_health()["leader"])
        self.followers = [node for node in group.nodes() if node["port"] != self.leader["port"]]
        self.nodes = [self.leader, *self.followers]
        wait_for(lambda: all(info(node)["in_sync_nodes"] == 3 and fetch(node, "/readyz")[0] == 200
                             for node in self.nodes), group.logs)
        ask(self.leader, "FLUSHALL")

    def await_new_leader(self):
        group.await_status(lambda status: status["health"] != "down" and status["leader"] != self.leader["address"])


class DiscoveryTest(GroupTestCase):
    def test_every_node_describes_the_group_as_a_sentinel_does(self):
        ids = {str(node["port"]): ask(node, "SENTINEL", "MYID").decode() for node in self.nodes}
        leader_port = str(self.leader["port"])
        for node in self.nodes:
            for protocol in [2, 3]:
                def sentinel(*words):
                    return ask(node, "SENTINEL", *words, protocol=protocol)

                def described(subcommand, field):
                    return {each["port"]: each[field] for each in map(fields, sentinel(subcommand, group.name))}

                self.assertEqual(sentinel("get-master-addr-by-name", group.name), [b"127.0.0.1", leader_port.encode()])
                self.assertEqual(sentinel("get-master-addr-by-name", "other"),
                                 ("*", b"-1") if protocol == 2 else ("_", b""))
                master = sentinel("MASTER", group.name)
                self.assertEqual(master[0], b"name" if protocol == 2 else "%")
                self.assertEqual(sentinel("MASTERS"), [master])
                expected = {"name": group.name, "ip": "127.0.0.1", "port": leader_port, "flags": "master",
                            "num-slaves": "2", "num-other-sentinels": "2", "config-epoch": str(info(node)["epoch"])}
                self.assertLessEqual(expected.items(), fields(master).items())
                for subcommand in ["REPLICAS", "SLAVES"]:
                    wait_for(lambda: described(subcommand, "flags") == {port: "slave" for port in ids
                                                                        if port != leader_port})
                self.assertEqual(described("SENTINELS", "runid"),
                                 {port: id for port, id in ids.items() if port != str(node["port"])})
                self.assertRegex(sentinel("CKQUORUM", group.name)[1], b"^OK 3 usable")

    def test_each_node_tells_its_role_to_clients_and_health_checks(self):
        leader, follower = self.leader, self.followers[0]
        position = info(leader)["master_repl_offset"]
        wait_for(lambda: info(follower)["slave_repl_offset"] >= position)
        role, (_, offset), linked = ask(leader, "ROLE")
        self.assertEqual((role, int(offset) >= position), (b"master", True))
        self.assertCountEqual([int(port) for _, port, _ in linked], [node["port"] for node in self.followers])
        self.assertEqual(ask(follower, "ROLE")[:4],
                         [b"slave", b"127.0.0.1", (":", b"%d" % leader["port"]), b"connected"])
        self.assertEqual([ask(node, "HELLO")[11] for node in (leader, follower)], [b"master", b"replica"])

        common = {"group": group.name, "leader": leader["address"], "in_sync": 1, "etcd_reachable": 1}
        for node, expected in [(leader, {"role": "master", "phase": "leading", "connected_slaves": 2}),
                               (follower, {"role": "slave", "phase": "following", "master_link_status": "up",
                                           "master_port": leader["port"]})]:
            self.assertEqual({name: info(node)[name] for name in common | expected}, common | expected)
        self.assertEqual([fetch(node, "/leaderz")[0] for node in self.nodes], [200, 503, 503])
        self.assertIn(leader["address"].encode(), resp.error_of(ask(follower, "SENTINEL", "FAILOVER", group.name)))
        self.assertIn(b"not allowed in a group", resp.error_of(ask(follower, "REPLICAOF", "NO", "ONE")))

    def test_a_follower_that_stops_shows_as_lagging_and_out_of_sync(self):
        follower = self.followers[0]
        label = f'{{follower="{follower["address"]}"}}'

        def scrape():
            return http_test.samples_of(self, fetch(self.leader, "/metrics")[1])

        self.assertEqual(scrape()["millrace_follower_in_sync" + label], 1)
        os.kill(follower["pid"], signal.SIGSTOP)
        self.addCleanup(os.kill, follower["pid"], signal.SIGCONT)
        ask(self.leader, "RPUSH", "q", "x")  # It is answered once the follower has left the set.
        samples = scrape()
        self.assertEqual([samples["millrace_" + name] for name in ["nodes_in_sync", "etcd_reachable"]], [2, 1])
        self.assertEqual(samples["millrace_follower_in_sync" + label], 0)
        self.assertGreater(samples["millrace_follower_lag_batches" + label], 0)
        self.assertGreater(samples["millrace_follower_lag_seconds" + label], 0)


class CutOffTest(http_test.HttpTestCase):
    def test_a_node_that_cannot_tell_sends_clients_on_to_the_next(self):
        silent = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.start("--group", group.name, "--etcd", f"http://127.0.0.1:{silent.getsockname()[1]}")
        node = {"port": self.port}
        self.until(lambda: self.client.info("replication")["phase"] == "seeking")
        self.assertEqual(ask(node, "SENTINEL", "get-master-addr-by-name", group.name), ("*", b"-1"))
        self.assertEqual(ask(node, "SENTINEL", "MASTERS"), [])
        self.assertRegex(resp.error_of(ask(node, "SENTINEL", "MASTER", group.name)), b"^IDONTKNOW")
        self.assertRegex(resp.error_of(ask(node, "SENTINEL", "CKQUORUM", group.name)), b"^NOQUORUM .* etcd")
        self.assertEqual(self.client.role(), [b"slave", b"?", 0, b"connect", -1])
        self.assertIn("etcd cannot be reached", self.api("role")["trouble"])
        self.assertEqual((self.status("/readyz"), self.scrape()["millrace_etcd_reachable"]), (503, 0))

        leader = group.leader()
        sentinel = redis.Sentinel([("127.0.0.1", self.port), ("127.0.0.1", leader["port"])])
        sentinel.sentinels[1] = self.enterContext(redis.Redis(port=leader["port"], **LOGIN))
        self.enterContext(sentinel.sentinels[0])
        self.assertEqual(sentinel.discover_master(group.name), ("127.0.0.1", leader["port"]))


class RedisPyTest(GroupTestCase):
    def push_across(self, depose):
        sentinel = redis.Sentinel([("127.0.0.1", node["port"]) for node in self.nodes], min_other_sentinels=1,
                                  sentinel_kwargs=SENTINEL_OPTIONS, socket_timeout=10, **LOGIN)
        for each in sentinel.sentinels:
            self.enterContext(each)
        client = sentinel.master_for(group.name)
        self.addCleanup(client.connection_pool.disconnect)
        accepted, enough = [], threading.Event()

        def push():
            for number in range(sys.maxsize):
                if enough.is_set():
                    return
                with suppress(redis.ConnectionError, redis.TimeoutError):
                    client.rpush("numbers", number)
                    accepted.append(number)

        pusher = threading.Thread(target=push, daemon=True)
        pusher.start()
        self.addCleanup(enough.set)
        wait_for(lambda: len(accepted) >= 50)
        depose()
        self.await_new_leader()
        wanted = len(accepted) + 50
        wait_for(lambda: len(accepted) >= wanted or not pusher.is_alive(), group.logs)
        self.assertTrue(pusher.is_alive())
        enough.set()
        pusher.join()

        stored = list(map(int, client.lrange("numbers", 0, -1)))
        self.assertEqual(stored, sorted(set(stored)))
        self.assertLessEqual(set(accepted), set(stored))
        return sentinel, stored

    def test_it_loses_no_accepted_push_across_a_handover_to_a_chosen_node(self):
        port = self.followers[1]["port"]
        sentinel, stored = self.push_across(lambda: ask(self.leader, "FAILOVER", "TO", "127.0.0.1", port))
        self.assertEqual(sentinel.discover_master(group.name), ("127.0.0.1", port))
        group.await_health()
        with sentinel.slave_for(group.name) as reader:
            wait_for(lambda: reader.role()[0] == b"slave" and reader.llen("numbers") == len(stored))
            reader.connection_pool.disconnect()

    def test_it_loses_no_accepted_push_across_kill_9_of_the_leader(self):
        self.push_across(lambda: group.kill(self.leader))


class OnTheGroup(GroupTestCase):
    """Gives a framework's own test the group in place of its broker. It is the leader that is killed."""

    def setUp(self):
        GroupTestCase.setUp(self)
        self.prepare_workers(f"redis://:{PASSWORD}@{group.name}/2")

    def crash(self):
        group.kill(self.leader)
        self.await_new_leader()


class SidekiqTest(OnTheGroup, sidekiq_test.SidekiqTest):
    def setUp(self):
        super().setUp()
        sentinels = [{"host": "127.0.0.1", "port": node["port"], **LOGIN} for node in self.nodes]
        self.environment["SIDEKIQ_REDIS"] = json.dumps({"url": self.url, "sentinels": sentinels, "role": "master"})


class CeleryTest(OnTheGroup, celery_test.CeleryTest):
    def settings(self):
        url = ";".join(f"sentinel://:{PASSWORD}@{node['address']}/2" for node in self.nodes)
        options = {"master_name": group.name, "sentinel_kwargs": SENTINEL_OPTIONS}
        return {"broker_url": url, "broker_transport_options": options,
                "result_backend": url, "result_backend_transport_options": options}
