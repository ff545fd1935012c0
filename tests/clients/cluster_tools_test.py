"""The subcommands of `millrace cluster`, on real nodes and a real etcd."""

import base64
import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import redis
from redis.crc import key_slot

from local_group import LocalCluster, LocalGroup, wait_for

DEGRADED, DOWN = 3, 4
MAP = "/millrace/clusters/main/slots"
KEYS = [f"queue-{number}" for number in range(60)]
QUICKLY = "--slots-per-move", "3000"


def millrace(*words):
    return subprocess.run([os.environ["MILLRACE"], *words], capture_output=True, text=True, timeout=60)


def encode(text):
    return base64.b64encode(text.encode()).decode()


class ClusterToolsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="millrace-test-")))

    def start(self, *flags):
        self.cluster = self.enterContext(LocalCluster(self.folder, "--nodes", "2", *flags))
        return self.cluster

    def ask(self, port, *words):
        """Follows redirections, and waits for a slot to be served."""
        def attempt():
            nonlocal port
            with redis.Redis(port=port, decode_responses=True) as client:
                try:
                    return [client.execute_command(*words)]
                except redis.ResponseError as error:
                    if "127.0.0.1:" in str(error):
                        port = int(str(error).rpartition(":")[2])
        return wait_for(attempt, self.cluster.logs)[0]

    def fill(self):
        port = self.cluster.leader("a")["port"]
        self.assertEqual([self.ask(port, "RPUSH", key, key) for key in KEYS], [1] * len(KEYS))

    def assert_has_every_key(self, group="a"):
        port = self.cluster.leader(group)["port"]
        self.assertEqual([self.ask(port, "LRANGE", key, 0, -1) for key in KEYS], [[key] for key in KEYS])

    def call_etcd(self, method, **fields):
        request = json.dumps({name: encode(text) for name, text in fields.items()}).encode()
        with urllib.request.urlopen(f"{self.cluster.etcd}/v3/kv/{method}", request) as answer:
            return json.load(answer)

    def counts(self):
        return {name: group["slot_count"] for name, group in self.cluster.groups().items()}

    def nodes_of(self, group):
        return [node for node in self.cluster.nodes() if node["group"] == group]

    def stop_for_good(self, group):
        for node in self.nodes_of(group):
            self.cluster.kill(node)
        wait_for(lambda: "kvs" not in self.call_etcd("range", key=f"/millrace/groups/{group}/nodes/",
                                                     range_end=f"/millrace/groups/{group}/nodes0"))

    def launch(self, *words):
        command = self.enterContext(subprocess.Popen(self.cluster.command(*words), stdout=subprocess.PIPE,
                                                     stderr=subprocess.STDOUT, text=True))
        self.addCleanup(command.kill)
        return command

    def assert_ends(self, result, status, words):
        self.assertIn(words, result.stdout + result.stderr)
        self.assertEqual(result.returncode, status, result)

    def test_a_cluster_grows_moves_named_slots_and_shrinks(self):
        cluster = self.start("--shards", "2", "--spares", "1", "--restart-seconds", "600")
        self.assertEqual(self.counts(), {"a": 8192, "b": 8192, "c": 0})
        self.fill()
        leader = cluster.leader("a")
        self.assertEqual(self.ask(leader["port"], "CONFIG", "GET", "cluster-enabled"), ["cluster-enabled", "yes"])
        self.assert_ends(millrace("group", "handover", "--group", "a", "--cluster", "main", "--etcd", cluster.etcd), 0,
                         f"took over from {leader['address']}")

        version = cluster.status()["version"]
        self.assert_ends(cluster.run("rebalance", "--dry-run"), 0, "Would move 5461 slots")
        self.assert_ends(cluster.run("drain", "a", "--dry-run"), 0, "Would move 8192 slots")
        self.assertEqual(cluster.status()["version"], version)

        commands = [self.launch("rebalance", "--slots-per-move", "1000") for _ in range(2)]
        output = "".join(command.communicate(timeout=60)[0] for command in commands)
        self.assertEqual([command.returncode for command in commands], [0, 0], output)
        self.assertEqual(sum(map(int, re.findall(r"Moved (\d+)", output))), 5461, output)
        self.assertEqual(self.counts(), {"a": 5461, "b": 5462, "c": 5461})
        self.assert_ends(cluster.run("rebalance"), 0, "Moved 0 slots")

        self.assert_ends(cluster.run("move", "0,5461-5470,16383", "b"), 0, "Moved 11 slots")
        self.assert_ends(cluster.run("status"), DEGRADED, "0,5461-5470,10922-16383")

        self.assert_ends(cluster.run("drain", "z"), 1, "has no group z")
        self.assert_ends(cluster.run("drain", "c", *QUICKLY), 0, "its nodes can be stopped")
        self.assert_ends(cluster.run("rebalance"), 0, "Moved 0 slots")
        self.assert_ends(cluster.run("move", "1", "c"), 1, "c is drained")
        self.assert_ends(cluster.run("drain", "b", *QUICKLY), 0, "Moved 8192 slots")
        self.assert_ends(cluster.run("drain", "a"), 1, "no other group could take its slots")
        self.assertFalse(cluster.groups()["a"]["drained"])
        self.assert_ends(cluster.run("undrain", "b"), 0, "b may have slots")
        self.assert_ends(cluster.run("rebalance", *QUICKLY), 0, "Moved 8192 slots")

        self.assert_ends(cluster.run("forget", "c"), 1, "still has a node up")
        self.stop_for_good("c")
        self.assert_ends(cluster.run("forget", "c"), 0, "no longer part")
        self.assertEqual(self.counts(), {"a": 8192, "b": 8192})
        self.assert_has_every_key()

    def test_a_lost_map_is_made_again_from_the_claims(self):
        cluster = self.start("--shards", "2", "--restart-seconds", "600")
        self.fill()
        slots = [group["slots"] for group in cluster.groups().values()]

        def lose_map():
            self.call_etcd("deleterange", key=MAP)
            cluster.await_status(lambda status: all(group["stray_slots"] for group in status["groups"]))

        lose_map()
        self.assert_ends(cluster.run("status"), DOWN, "16384 slots have no owner")
        self.assert_ends(cluster.run("drain", "a"), 1, "has no map")
        self.assert_ends(cluster.run("rebalance"), 0, "Moved 0 slots")
        self.assertEqual([group["slots"] for group in cluster.groups().values()], slots)
        self.assert_has_every_key()

        # A wrong map leaves a key in a slot that the other group then claims too.
        slot = min(key_slot(key.encode()) for key in KEYS)
        wrong = {"token": 1, "version": 1, "drained": [], "move": None, "failure": "",
                 "groups": {"a": f"{slot + 1}-8191", "b": f"0-{slot},8192-16383"}}
        self.call_etcd("put", key=MAP, value=json.dumps(wrong))
        cluster.await_status(lambda status: status["groups"][0]["stray_slots"] == str(slot))
        self.assert_ends(cluster.run("status"), DEGRADED, f"a claims slots that the map does not give it: {slot}")
        result = cluster.run("move", str(slot), "a", "--attempts", "2")
        self.assert_ends(result, 1, f"already has keys in slot {slot}. Trying again")
        self.assertIn("already has keys", cluster.status()["failure"])
        lose_map()
        self.assert_ends(cluster.run("rebalance"), 1, f"both a and b claim slots {slot}. Choose with --prefer a")
        self.assert_ends(cluster.run("rebalance", "--prefer", "a"), 0, "a: 8192 slots")
        self.assert_has_every_key()

        lose_map()
        self.stop_for_good("b")
        self.assert_ends(cluster.run("rebalance", "--wait-seconds", "1"), 1, "has no leader as a shard: b")
        self.assert_ends(cluster.run("forget", "b"), 1, "add --lose-keys")
        self.assert_ends(cluster.run("forget", "b", "--lose-keys"), 0, "no longer part")
        self.assert_ends(cluster.run("rebalance"), 0, "a: 16384 slots")

    def test_a_move_outlives_its_command_and_one_with_no_source_can_be_cancelled(self):
        cluster = self.start("--shards", "2", "--restart-seconds", "600")
        self.fill()

        def start_held(node, *words):
            os.kill(node["pid"], signal.SIGSTOP)
            command = self.launch(*words)
            self.assertIn("Moving slots", command.stdout.readline())
            return command

        target = cluster.leader("b")
        command = start_held(target, "move", "0-199", "b")
        command.send_signal(signal.SIGINT)
        self.assertIn("finishes by itself", command.stdout.read())
        os.kill(target["pid"], signal.SIGCONT)
        cluster.await_status(lambda status: status["groups"][1]["slot_count"] == 8392)
        self.assert_has_every_key()

        command = start_held(cluster.leader("b"), "move", "0-199", "a", "--wait-seconds", "1")
        self.stop_for_good("b")
        self.assertIn("stays open until b has a leader", command.stdout.read())
        self.assertEqual(cluster.status()["move"], {"from": "b", "to": "a", "slots": "0-199"})
        self.assert_ends(cluster.run("status"), DOWN, "The slots of b are not served")
        self.assert_ends(cluster.run("forget", "b", "--lose-keys"), 1, "is part of a move")
        self.assert_ends(cluster.run("cancel"), 0, "slots 0-199 stay with b")
        self.assert_ends(cluster.run("cancel"), 0, "No move")
        self.assert_ends(cluster.run("rebalance", "--wait-seconds", "1"), DEGRADED, "b: 8392 slots; it was left out")
        self.assert_ends(cluster.run("forget", "b"), 1, "b has 8392 slots")
        self.assert_ends(cluster.run("forget", "b", "--lose-keys"), 0, "gives out its slots, empty")
        self.assert_ends(cluster.run("rebalance"), 0, "a: 16384 slots")

    def test_a_second_trial_finds_its_map_and_its_data(self):
        with LocalCluster(self.folder, "--shards", "1", "--spares", "1", "--nodes", "2") as self.cluster:
            self.fill()
            self.assert_ends(self.cluster.run("move", "0-99", "b"), 0, "Moved 100 slots")
            self.cluster.launcher.terminate()
            self.assertEqual(self.cluster.launcher.wait(60), 0)
        self.assert_ends(millrace("cluster", "try", "--dir", self.folder, "--shards", "2"), 2, "holds the groups a, b")
        self.assert_ends(millrace("group", "try", "--dir", self.folder), 2, "belongs to `millrace cluster try`")
        self.start()
        self.assertEqual(self.counts(), {"a": 16284, "b": 100})
        self.assert_has_every_key()
        self.assert_ends(millrace("cluster", "rebalance", "--cluster", "other", "--etcd", self.cluster.etcd), 1,
                         "no group of a cluster named other")

    def test_a_group_becomes_a_cluster_with_its_keys(self):
        with LocalGroup(self.folder, "--nodes", "2") as self.cluster:
            self.ask(self.cluster.leader()["port"], "RPUSH", "old", "job")
            self.cluster.launcher.terminate()
            self.assertEqual(self.cluster.launcher.wait(60), 0)
        group = self.cluster = self.enterContext(LocalGroup(self.folder, MILLRACE_CLUSTER="main"))
        self.assert_ends(millrace("cluster", "rebalance", "--cluster", "main", "--etcd", group.etcd), 0,
                         "jobs gets slots 0-16383")
        self.assertEqual(self.ask(group.leader()["port"], "LPOP", "old"), "job")

    def test_mistakes_in_the_arguments(self):
        usual = "--cluster", "main", "--etcd", "127.0.0.1:1"
        for words, complaint in [(["cluster", "status"], "needs --cluster and --etcd"),
                                 (["cluster", "move", "16384", "a", *usual], "from 0 to 16383"),
                                 (["cluster", "move", "9-1", "a", *usual], "from 0 to 16383"),
                                 (["cluster", "drain", "a/b", *usual], "a name of at most 64"),
                                 (["cluster", "rebalance", "--slots-per-move", "0", *usual], "must be from 1"),
                                 (["cluster", "try", "--shards", "0"], "must be from 1"),
                                 (["config", "--cluster", "main"], "cluster needs group and etcd"),
                                 (["config", "--cluster", "a/b"], "a name of at most 64"),
                                 (["config", "--cluster-enabled", "yes"], "where cluster is set")]:
            with self.subTest(words):
                self.assert_ends(millrace(*words), 2, complaint)
