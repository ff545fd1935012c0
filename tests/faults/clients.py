"""Clients that record a history, and the routes by which they find a node.

A route has `connect(client)`, which gives a connection or raises OSError. A client connects anew after any trouble.
"""

import itertools
import random
import threading
import time

from history import Outcome
from wire import Connection, Refusal

DISCOVERY_TIMEOUT = 0.25
RETRY_DELAY = 0.02


class Discovery:
    """As a Sentinel client does: it asks any node for the leader, checks its role, and asks again after any trouble."""

    timeout = 1

    def __init__(self, group):
        self.group = group

    def find(self, client):
        with client.random.choice(self.group.nodes).connect(DISCOVERY_TIMEOUT) as sentinel:
            leader = sentinel.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self.group.name)
        if not leader:
            raise ConnectionError("the node knows of no leader")
        return ":".join(leader)

    def connect(self, client):
        connection = self.open(self.find(client))
        if connection.epoch is None:
            connection.close()
            raise ConnectionError("the node is not the leader")
        return connection

    def open(self, address):
        connection = Connection(address, DISCOVERY_TIMEOUT)
        info = connection.info("replication")
        if info["role"] == "master":
            connection.epoch = int(info["epoch"])
        connection.socket.settimeout(self.timeout)
        return connection


class Sticky(Discovery):
    """Waits long for a reply, and goes back to its node for some seconds after that has stopped taking writes. These
    are the clients that a deposed leader could fool."""

    timeout = 15
    loyalty = 4

    def connect(self, client):
        if client.served_by and time.monotonic() < client.served_at + self.loyalty:
            return self.open(client.served_by)
        return super().connect(client)


class AnyNode(Discovery):
    """For reads: the leader or a follower, for as long as it answers."""

    def connect(self, client):
        return client.random.choice(self.group.nodes).connect()


class Redirected:
    """As a cluster client does: it follows MOVED, stays after TRYAGAIN, and asks any node after other trouble."""

    timeout = 5

    def __init__(self, lab):
        self.lab = lab

    def connect(self, client):
        address, client.sent_to = client.sent_to, None
        anywhere = client.random.choice(client.random.choice(self.lab.groups).nodes).address
        connection = Connection(address or anywhere, DISCOVERY_TIMEOUT)
        connection.socket.settimeout(self.timeout)
        return connection


class Client(threading.Thread):
    """Calls `step(client)` about `rate` times a second."""

    links = itertools.count(1)

    def __init__(self, name, route, step, rate, history, seed):
        super().__init__(name=name, daemon=True)
        self.route, self.step, self.rate, self.history = route, step, rate, history
        self.random = random.Random(f"{seed} {name}")
        self.values = (f"{name}:{number}" for number in itertools.count())
        self.connection, self.link = None, 0
        self.served_by, self.served_at = None, 0
        self.sent_to = None  # By the last MOVED or TRYAGAIN.
        self.stopping = threading.Event()
        self.has_finished = False

    def run(self):
        while not self.stopping.is_set():
            try:
                self.step(self)
            except OSError:
                self.disconnect()
            self.stopping.wait(self.random.uniform(0, 2 / self.rate) if self.connection else RETRY_DELAY)
        self.disconnect()
        self.has_finished = True

    def disconnect(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def receive(self):
        reply = self.connection.receive()
        if isinstance(reply, Refusal) and reply.startswith(("MOVED", "TRYAGAIN")):
            self.sent_to = reply.split()[2] if reply.startswith("MOVED") else self.connection.address
        return reply

    def perform(self, *requests):
        """Sends pairs of an Op and its commands in one write. An Op's reply is that of its last command.

        Raises OSError if the connection is lost. Gives the last reply, or None if that was an error."""
        if not self.connection:
            self.connection, self.link = self.route.connect(self), next(self.links)
        connection, start = self.connection, time.monotonic()
        ops = [op for op, _ in requests]
        for op in ops:
            op.start, op.address, op.epoch, op.link = start, connection.address, connection.epoch, self.link
        try:
            connection.send([command for _, commands in requests for command in commands])
            for op, commands in requests:
                op.reply = [self.receive() for _ in commands][-1]
                op.end = time.monotonic()
                op.outcome = Outcome.REFUSED if isinstance(op.reply, Refusal) else Outcome.OK
        finally:
            for op in ops:
                op.end = op.end or time.monotonic()
            self.history.ops.extend(ops)
        if any(op.is_acknowledged_write for op in ops):
            self.served_by, self.served_at = connection.address, time.monotonic()
        if not all(op.ok for op in ops):
            self.disconnect()
        return ops[-1].reply if ops[-1].ok else None
