"""Real processes, each on a host of its own: a three-member etcd, and groups of nodes."""

import base64
import http.client
import json
import shutil
import signal
import subprocess
import time

from network import Network
from wire import PASSWORD, Connection

PATIENCE = 60
# Compactions come every few seconds and keep no history. So a node that is away briefly finds the log that it needs,
# and one that is away for longer needs a snapshot.
NODE_FLAGS = ["--http-port", "off", "--auto-aof-rewrite-min-size", "256kb", "--history-seconds", "0"]


class Stuck(Exception):
    """Something that was promised did not come about."""


def wait_for(what, condition, rest=0.03):
    """Gives the first true result. An OSError counts as a false one."""
    deadline, trouble = time.monotonic() + PATIENCE, ""
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except OSError as error:
            trouble = f" (last error: {error})"
        time.sleep(rest)
    raise Stuck(f"waited {PATIENCE} s for {what}{trouble}")


class Process:
    def __init__(self, lab, name):
        self.name = name
        self.host = lab.network.add_host(name)
        self.folder, self.log = lab.folder / name, lab.folder / f"{name}.log"
        self.command = []
        self.child = None  # While it is meant to be there.

    def start(self):
        """Makes it run, whether it is down, paused or running."""
        if self.child:
            self.child.send_signal(signal.SIGCONT)
            return
        with open(self.log, "ab") as log:
            self.child = subprocess.Popen([*self.host.launcher, *self.command], stdin=subprocess.DEVNULL, stdout=log,
                                          stderr=log, start_new_session=True)

    def pause(self):
        self.child.send_signal(signal.SIGSTOP)

    def expect_alive(self):
        if self.child and self.child.poll() is not None:
            raise Stuck(f"{self.name} exited by itself, with status {self.child.returncode}")

    def terminate(self):
        self.expect_alive()
        self.child.terminate()

    def await_exit(self):
        wait_for(f"{self.name} to stop", lambda: self.child.poll() is not None)
        if self.child.returncode != 0:
            raise Stuck(f"{self.name} answered SIGTERM with status {self.child.returncode}")
        self.child = None

    def wipe(self):
        kill(self)
        shutil.rmtree(self.folder)


def kill(*processes):
    """kill -9, of all at once."""
    running = [process for process in processes if process.child]
    for process in running:
        process.expect_alive()
    for process in running:
        process.child.kill()
    for process in running:
        process.child.wait()
        process.child = None


def to_base64(text):
    return base64.b64encode(text.encode()).decode()


class Etcd:
    def __init__(self, lab):
        self.members = [Process(lab, f"etcd{number}") for number in (1, 2, 3)]
        self.urls = ",".join(f"http://{member.host.ip}:2379" for member in self.members)
        peers = ",".join(f"{member.name}=http://{member.host.ip}:2380" for member in self.members)
        for member in self.members:
            client, peer = (f"http://{member.host.ip}:{port}" for port in (2379, 2380))
            member.command = ["etcd", "--name", member.name, "--data-dir", member.folder, "--initial-cluster", peers,
                              "--listen-client-urls", client, "--advertise-client-urls", client,
                              "--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]

    @staticmethod
    def ask(member, path, request):
        connection = http.client.HTTPConnection(member.host.ip, 2379, timeout=1)
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(request))
            response = connection.getresponse()
            if response.status != 200:
                raise ConnectionError(f"{member.name} answered {response.status}")
            return json.load(response)
        except http.client.HTTPException as error:
            raise ConnectionError(f"{member.name}: {error!r}") from error
        finally:
            connection.close()

    def call(self, path, request):
        return self.ask(next(member for member in self.members if member.child), path, request)

    def read(self, prefix):
        """The JSON values under a prefix that ends in a slash, by the rest of their keys."""
        reply = self.call("kv/range", {"key": to_base64(prefix), "range_end": to_base64(prefix[:-1] + "0")})
        return {base64.b64decode(entry["key"]).decode().removeprefix(prefix):
                json.loads(base64.b64decode(entry["value"])) for entry in reply.get("kvs", [])}

    def write(self, key, value):
        self.call("kv/put", {"key": to_base64(key), "value": to_base64(json.dumps(value))})

    def find_leader(self):
        """Nothing unless all members are up and agree."""
        replies = [self.ask(member, "maintenance/status", {}) for member in self.members]
        leaders = {reply.get("leader") for reply in replies}
        return next((member for member, reply in zip(self.members, replies)
                     if leaders == {reply["header"]["member_id"]}), None)


class Node(Process):
    def __init__(self, lab, group, name):
        super().__init__(lab, name)
        self.address = f"{self.host.ip}:6379"
        self.command = [lab.program, "--dir", self.folder, "--bind", self.host.ip, "--announce-address", self.address,
                        "--requirepass", PASSWORD, "--etcd", lab.etcd.urls, "--group", group, *NODE_FLAGS, *lab.flags]

    def connect(self, timeout=1):
        connection = Connection(self.address, timeout)
        if "--cluster" in self.command:
            connection.call("READONLY")
        return connection

    def replication(self):
        with self.connect() as connection:
            return connection.info("replication")


class Group:
    def __init__(self, lab, name):
        self.lab, self.name = lab, name
        self.prefix = f"/millrace/groups/{name}/"
        self.nodes = [Node(lab, name, f"{name}{number}") for number in (1, 2, 3)]

    def others(self, *nodes):
        return [node for node in self.nodes if node not in nodes]

    def node_of(self, member):
        return next((node for node in self.nodes if member.split("/")[0] == node.address), None)

    def state(self):
        return wait_for("the group's state", lambda: self.lab.etcd.read(self.prefix).get("state"))

    def leader(self):
        return self.node_of(self.state()["leader"])

    def in_sync(self):
        return [self.node_of(member) for member in self.state()["in_sync"]]

    def leader_if_whole(self):
        """The leader, if every node is in sync on its present folder, and the others follow."""
        self.lab.expect_alive()
        records = self.lab.etcd.read(self.prefix)
        for key, presence in records.items():
            if presence.get("phase") == "halted":
                raise Stuck(f"{self.node_of(key.removeprefix('nodes/')).name} halted: {presence['trouble']}")
        state = records.get("state")
        if not state or len(state["in_sync"]) != len(self.nodes):
            return None
        leader = self.node_of(state["leader"])
        for node in self.nodes:
            info = node.replication()
            phase = "leading" if node is leader else "following"
            if (info["phase"], info["in_sync"], int(info["epoch"])) != (phase, "1", state["epoch"]):
                return None
            if info["etcd_reachable"] != "1":
                return None
        return leader

    def wait_until_whole(self):
        return wait_for(f"all nodes of {self.name} to be in sync", self.leader_if_whole)

    def holders(self):
        """The nodes that claim to have every write, the leader first. After a good run, that is all of them."""
        def find():
            leader = self.leader()
            return leader and leader.replication()["phase"] == "leading" and [
                leader, *(node for node in self.others(leader) if node.replication()["phase"] == "following")]
        return wait_for("a leader to read from", find)


class Lab:
    def __init__(self, program, folder, flags):
        self.program, self.folder, self.flags = program, folder, flags
        self.network = Network()
        self.etcd = Etcd(self)
        self.groups = []

    def add_group(self, name):
        self.groups.append(Group(self, name))
        return self.groups[-1]

    def processes(self):
        return self.etcd.members + [node for group in self.groups for node in group.nodes]

    def expect_alive(self):
        for process in self.processes():
            process.expect_alive()

    def heal(self):
        """Mends the network, and makes every process run."""
        self.network.heal()
        for process in self.processes():
            process.start()

    def close(self):
        for process in self.processes():
            if process.child:
                process.child.kill()
                process.child.wait()
