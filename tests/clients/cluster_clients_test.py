"""redis-cli, redis-py and the HTTP port on a cluster. cluster.test.js has ioredis, BullMQ and Socket.IO."""

import json
import logging
import subprocess
import tempfile
import unittest
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import urlencode

import redis
from redis.crc import key_slot

import http_test
from local_group import LocalCluster, wait_for

cluster = None
logging.getLogger("redis.cluster").disabled = True  # It prints a trace for every redirection.


def setUpModule():
    global cluster
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory(prefix="millrace-test-"))
    cluster = unittest.enterModuleContext(LocalCluster(folder, "--shards=2", "--restart-seconds=3600"))


def ask(node, *words):
    with redis.Redis(port=node["port"], decode_responses=True) as client:
        return client.execute_command(*words)


def fetch(node, path, **parameters):
    try:
        response = urllib.request.urlopen(f"http://127.0.0.1:{node['http_port']}{path}?{urlencode(parameters)}")
    except urllib.error.HTTPError as refusal:
        response = refusal
    with response:
        return response.status, response.read().decode()


def holder_of(key):
    """The leader that serves it, once all nodes agree."""
    slot = key_slot(key.encode())

    def agreed_port():
        ports = {leader[1] for node in cluster.nodes() for first, last, leader, *_ in ask(node, "CLUSTER", "SLOTS")
                 if first <= slot <= last}
        return len(ports) == 1 and ports.pop()
    return cluster.node(f"127.0.0.1:{wait_for(agreed_port, cluster.logs)}")


def sees_whole_cluster(node):
    has_followers = all(len(entry) == 5 for entry in ask(node, "CLUSTER", "SLOTS"))
    return has_followers and ask(node, "INFO", "replication")["in_sync_nodes"] == 3


class ClusterTestCase(unittest.TestCase):
    def setUp(self):
        wait_for(lambda: all(map(sees_whole_cluster, cluster.nodes())), cluster.logs)
        self.port = cluster.nodes()[0]["port"]
        self.client = self.connect()
        self.client.flushall()

    def connect(self, **options):
        return self.enterContext(redis.RedisCluster("127.0.0.1", self.port, decode_responses=True, **options))

    def move(self, key):
        """Moves the key's slot to the other shard."""
        source = holder_of(key)
        moved = cluster.run("move", str(key_slot(key.encode())), "b" if source["group"] == "a" else "a")
        self.assertEqual(moved.returncode, 0, moved.stdout + moved.stderr)
        self.assertNotEqual(holder_of(key)["group"], source["group"])


class RedisCliTest(ClusterTestCase):
    def cli(self, *words, text=None):
        done = subprocess.run(["redis-cli", *words], input=text, capture_output=True, text=True, timeout=60)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return [line for line in done.stdout.splitlines() if not line.startswith("-> Redirected")]

    def test_follows_redirections_from_any_node(self):
        for count, node in enumerate(cluster.nodes(), 1):
            self.assertEqual(self.cli("-c", "-p", str(node["port"]), text="INCR a\nINCR b\n"), [str(count)] * 2)
        self.move("a")
        self.assertEqual(self.cli("-c", "-p", str(self.port), text="GET a\nGET b\n"), ["6", "6"])

    def test_finds_the_cluster_in_order(self):
        report = "\n".join(self.cli("--cluster", "check", f"127.0.0.1:{self.port}"))
        self.assertIn("All nodes agree about slots configuration", report)
        self.assertIn("All 16384 slots covered", report)


class RedisPyTest(ClusterTestCase):
    keys = [f"key:{n}" for n in range(40)]

    def increment_all(self):
        pipeline = self.client.pipeline()
        for key in self.keys:
            pipeline.incr(key)
        return pipeline.execute()

    def test_pipelines_span_shards_and_a_move(self):
        self.assertEqual(self.increment_all(), [1] * 40)
        self.assertTrue(all(0 < ask(cluster.leader(group), "DBSIZE") < 40 for group in "ab"))
        self.move(self.keys[7])
        self.assertEqual(self.increment_all(), [2] * 40)
        self.assertCountEqual(self.client.scan_iter(), self.keys)

    def test_finds_the_keys_of_the_q_commands(self):
        run = self.client.execute_command
        for tag in "{a}", "{b}":
            self.client.xgroup_create(f"{tag}:orders", "workers", mkstream=True)
            run("QPOLICY", f"{tag}:orders", "workers", "MAXDELIVERIES", 2, "DEAD", f"{tag}:dead")
            run("QLIMIT", f"{tag}:jobs", "MAXLEN", 9)
            run("QDELAY", f"{tag}:later", "id", "IN", 0, "RPUSH", f"{tag}:jobs", "due")
            self.assertEqual(self.client.blpop(f"{tag}:jobs", 60), (f"{tag}:jobs", "due"))
            self.assertIn(f"{tag}:dead", str(run("QINFO", f"{tag}:orders", "GROUP", "workers")))

    def test_reads_from_followers(self):
        self.client.set("read", "yes")
        leader = holder_of("read")
        follower = next(node for node in cluster.nodes() if node["group"] == leader["group"] and node != leader)
        reader = self.connect(read_from_replicas=True)
        wait_for(lambda: reader.get("read") == "yes" and ask(follower, "INFO", "stats")["keyspace_hits"] > 0)

    def test_a_message_reaches_every_node_once(self):
        subscribers = [self.enterContext(redis.Redis(port=node["port"], decode_responses=True).pubsub())
                       for node in cluster.nodes()]
        for subscriber in subscribers:
            subscriber.subscribe("news")
            self.assertEqual(subscriber.get_message(timeout=60)["type"], "subscribe")
        for publisher in self.client.get_nodes():
            self.client.publish("news", publisher.name, target_nodes=publisher)
            self.assertEqual([each.get_message(timeout=60)["data"] for each in subscribers], [publisher.name] * 6)

    def test_a_blocked_worker_follows_its_slot(self):
        source = holder_of("jobs")
        with ThreadPoolExecutor() as pool:
            taken = pool.submit(self.connect().blpop, "jobs", 60)
            wait_for(lambda: ask(source, "INFO", "clients")["blocked_clients"] == 1)
            self.move("jobs")
            self.client.rpush("jobs", "after")
            self.assertEqual(taken.result(), ("jobs", "after"))


class HttpTest(ClusterTestCase):
    def test_a_queue_is_shown_where_its_slot_is(self):
        def metrics(node):
            return http_test.samples_of(self, fetch(node, "/metrics")[1])

        self.client.xadd("{shown}", {"n": 1})
        self.client.xgroup_create("{shown}", "workers", 0)
        depth = 'millrace_queue_depth{db="0",queue="{shown}"}'
        source = holder_of("{shown}")
        before = metrics(source)
        self.assertEqual((before[depth], before["millrace_cluster_slots_unassigned"]), (1, 0))

        self.move("{shown}")
        target = holder_of("{shown}")
        after = metrics(source)
        self.assertNotIn(depth, after)
        self.assertEqual(after["millrace_shard_slots"], before["millrace_shard_slots"] - 1)
        self.assertEqual(fetch(source, "/api/queue", key="{shown}"),
                         (409, f"This name is served by the node {target['address']}. Use its dashboard.\n"))
        self.assertEqual(wait_for(lambda: metrics(target).get(depth)), 1)
        self.assertEqual(json.loads(fetch(target, "/api/group", key="{shown}", group="workers")[1])["lag"], 1)


class SurvivalTest(ClusterTestCase):
    """It comes last, since the node stays down."""

    def test_redis_py_goes_on_after_a_leader_is_killed(self):
        leader = holder_of("a")
        # redis-py 4.3.4 never recovers from the death of the first of its startup nodes: it fails to copy its options.
        self.port = next(node["port"] for node in cluster.nodes() if node != leader)
        self.client = self.connect(dynamic_startup_nodes=False)
        self.client.mset_nonatomic({"a": 1, "b": 2})
        cluster.kill(leader)

        def write_and_read():
            with suppress(redis.RedisError, redis.exceptions.RedisClusterException):
                return self.client.set("{a}after", 3) and self.client.mget_nonatomic("a", "b", "{a}after")
        self.assertEqual(wait_for(write_and_read, cluster.logs), ["1", "2", "3"])
