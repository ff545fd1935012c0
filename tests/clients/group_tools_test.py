"""`millrace group try`, `status`, `handover` and `force`, on real nodes and a real etcd."""

import base64
import json
import os
import pty
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path

import redis

from local_group import LocalGroup, is_running, wait_for

DEGRADED, DOWN = 3, 4


def millrace(*words, **variables):
    return subprocess.run([os.environ["MILLRACE"], *words], capture_output=True, text=True, timeout=60,
                          env=os.environ | variables)


def by_address(status):
    return {node["address"]: node for node in status["nodes"]}


class GroupToolsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="millrace-test-")))

    def start(self, *flags, **variables):
        self.password = variables.get("MILLRACE_REQUIREPASS")
        self.group = self.enterContext(LocalGroup(self.folder, *flags, **variables))
        return self.group

    def ask(self, node, *words):
        with redis.Redis(port=node["port"], password=self.password, decode_responses=True) as client:
            return client.execute_command(*words)

    def call_etcd(self, method, **fields):
        request = {name: base64.b64encode(text.encode()).decode() for name, text in fields.items()}
        with urllib.request.urlopen(f"{self.group.etcd}/v3/kv/{method}", json.dumps(request).encode()) as answer:
            return json.load(answer)

    def followers(self):
        leader = self.group.leader()
        return [node for node in self.group.nodes() if node != leader]

    def assert_ends(self, result, status, words):
        self.assertIn(words, result.stdout + result.stderr)
        self.assertEqual(result.returncode, status, result)

    def test_a_trial_restarts_the_dead_stops_whole_and_finds_its_data_again(self):
        group = self.start("--group", "mail", "--restart-seconds", "1", ETCD_NAME="meant for another etcd")
        first = group.leader()
        self.ask(first, "RPUSH", "queue", "kept")
        for node in group.nodes():
            self.assertIn(node["address"], group.output())
            with urllib.request.urlopen(f"http://127.0.0.1:{node['http_port']}/healthz") as answer:
                self.assertEqual(answer.status, 200)
        self.assert_ends(millrace("group", "try", "--dir", self.folder), 1, "is in use")

        group.kill(first)
        group.await_status(lambda status: status["health"] == "healthy" and status["leader"] != first["address"])
        self.assertIn("was ended by signal 9", group.output())

        pids, addresses = group.pids(), [node["address"] for node in group.nodes()]
        self.assertEqual(len(pids), 4)
        group.launcher.send_signal(signal.SIGINT)
        self.assertEqual(group.launcher.wait(), 0)
        self.assertEqual([pid for pid in pids if is_running(pid)], [])
        self.assert_ends(millrace("group", "try", "--dir", self.folder, "--nodes", "5"), 2, "mail, with 3 nodes")

        for _ in "after a stop", "after a kill":
            group = self.start()
            self.assertEqual([node["address"] for node in group.nodes()], addresses)
            self.assertEqual(self.ask(group.leader(), "LRANGE", "queue", 0, -1), ["kept"])
            pids = group.pids()
            group.launcher.kill()
            wait_for(lambda: not any(map(is_running, pids)))

    def test_status_and_handover(self):
        group = self.start("--restart-seconds", "3600", MILLRACE_REQUIREPASS="hunter2")
        leader, (second, third) = group.leader(), self.followers()
        self.ask(leader, "SET", "key", "value")

        def is_level(status):
            position = self.ask(leader, "INFO", "replication")["master_repl_offset"]
            return all(node["position"] == position and not node["behind"] for node in status["nodes"])

        nodes = by_address(group.await_status(is_level))
        self.assertEqual([nodes[second["address"]][field] for field in ("phase", "in_sync", "behind")],
                         ["following", True, 0])
        table = group.run("status")
        self.assert_ends(table, 0, "is healthy")
        self.assertRegex(table.stdout, rf"{leader['address']} +leading +yes +[1-9]")

        locked_out = group.run("status", "--json", env=os.environ | {"MILLRACE_REQUIREPASS": "hunter3"})
        self.assert_ends(locked_out, 0, "WRONGPASS")
        self.assertNotIn("hunter", locked_out.stdout + locked_out.stderr)
        self.assertEqual({(node["position"], node["behind"]) for node in json.loads(locked_out.stdout)["nodes"]},
                         {(None, None)})
        self.assert_ends(millrace("group", "status", "--group", "other", "--etcd", group.etcd), DOWN, "knows no node")

        self.assert_ends(group.run("handover", "--to", leader["address"]), 0, "leads already")
        self.assert_ends(group.run("handover", "--to", "127.0.0.1:1"), 1, "is not a node")
        self.assert_ends(group.run("force", second["address"], "--yes"), 1, "nothing is forced")
        self.assert_ends(group.run("handover", "--to", third["address"]), 0, f"{third['address']} took over")
        self.assertEqual(self.ask(third, "APPEND", "key", "!"), len("value!"))
        group.await_health()
        self.assert_ends(group.run("handover"), 0, f"took over from {third['address']}")
        group.await_health()

        group.kill(third)
        group.await_status(lambda status: status["health"] == "degraded")
        self.assert_ends(group.run("status"), DEGRADED, "Only two nodes")

    def test_force_after_the_whole_set_is_lost(self):
        group = self.start("--nodes", "2", "--restart-seconds", "1")
        self.ask(group.leader(), "SET", "key", "lost")
        group.launcher.send_signal(signal.SIGSTOP)
        nodes = group.nodes()
        for node in nodes:
            os.kill(node["pid"], signal.SIGKILL)
        for node in nodes:
            wait_for(lambda: not is_running(node["pid"]))
            shutil.rmtree(node["dir"])
        group.launcher.send_signal(signal.SIGCONT)
        group.await_status(lambda it: sorted(node["phase"] for node in it["nodes"]) == 2 * ["gone"] + 2 * ["seeking"])
        self.assert_ends(group.run("status"), DOWN, "No node that is up is known to have every acknowledged write")
        self.assert_ends(group.run("handover"), 1, "no leader")

        chosen = nodes[1]["address"]
        self.assert_ends(group.run("force", "127.0.0.1:1", "--yes"), 1, "no node is up at")
        unconfirmed = group.run("force", chosen)
        self.assert_ends(unconfirmed, 1, "add --yes")
        self.assertIn(f"The log of {chosen} ends at batch", unconfirmed.stdout)
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        os.write(keyboard, b"yes\n")
        self.assert_ends(group.run("force", chosen, stdin=terminal), 1, "that is not the address")
        self.assertEqual(group.status()["health"], "down")
        os.write(keyboard, chosen.encode() + b"\n")
        self.assert_ends(group.run("force", chosen, stdin=terminal), 0, f"{chosen} leads")
        self.assertEqual(group.leader()["address"], chosen)
        self.assertTrue(self.ask(nodes[1], "SETNX", "key", "anew"))

    def test_force_writes_a_lost_state_again(self):
        group = self.start()
        leader, (follower, _) = group.leader(), self.followers()
        self.ask(leader, "SET", "key", "kept")
        self.call_etcd("deleterange", key=f"/millrace/groups/{group.name}/state")
        self.assert_ends(group.run("status"), DEGRADED, f"millrace group force {leader['address']}")
        self.assert_ends(group.run("force", follower["address"], "--yes"), 1, "still leads")
        self.assert_ends(group.run("force", leader["address"], "--yes"), 0, "no acknowledged write is lost")
        self.assertEqual(group.await_health()["leader"], leader["address"])
        self.assertEqual(self.ask(leader, "GET", "key"), "kept")

    def test_a_leader_that_etcd_has_lost_sight_of_is_not_called_down(self):
        group = self.start()
        leader = group.leader()
        folder_id = by_address(group.status())[leader["address"]]["folder_id"]
        # The same records under another name, where no node puts the leader's back.
        prefix = f"/millrace/groups/{group.name}/"
        for pair in self.call_etcd("range", key=prefix, range_end=prefix + "~")["kvs"]:
            key, value = (base64.b64decode(pair[part]).decode() for part in ("key", "value"))
            if not key.endswith(folder_id):
                self.call_etcd("put", key=key.replace(prefix, "/millrace/groups/copy/"), value=value)
        self.assert_ends(millrace("group", "status", "--group", "copy", "--etcd", group.etcd), DEGRADED,
                         f"{leader['address']} is not in touch with etcd")

    def test_mistakes_are_explained(self):
        taken = self.enterContext(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
        closed = self.enterContext(socket.socket())
        closed.bind(("127.0.0.1", 0))
        dead_etcd = ["--group", "jobs", "--etcd", f"127.0.0.1:{closed.getsockname()[1]}"]
        trial = ["group", "try", "--dir", self.folder]
        for words, status, message in [
            (["group"], 2, "subcommand"),
            (["group", "statsu"], 2, "group needs one of these subcommands: status, "),
            (["group", "status"], 2, "needs --group and --etcd"),
            (["group", "status", "--jsno"], 2, "--jsno"),
            (["group", "status", *dead_etcd], 1, "Connection refused"),
            (["group", "handover", "--to", "nowhere", *dead_etcd], 2, "HOST:PORT"),
            (["group", "force"], 2, "node is required"),
            ([*trial, "--nodes", "1"], 2, "--nodes must be from 2"),
            ([*trial, "--group", "a/b"], 2, "group"),
            ([*trial, "--port", "65535"], 2, "too few ports"),
            ([*trial, "--port", str(taken)], 1, f"port {taken} is in use"),
            (["--maxmemory", "1gb", *trial], 2, "come after it"),
        ]:
            with self.subTest(words):
                self.assert_ends(millrace(*words), status, message)
        self.assert_ends(millrace(*trial, PATH=str(self.folder)), 1, "etcd-server")
        self.assert_ends(millrace(*trial, "--port", "0", MILLRACE_APPENDONLY="no"), 1, "group needs appendonly yes")
