"""What the clients do. A workload's keys share a hash tag, which is the key of its ops.

Each has `writers` and `readers`, which are the steps of its clients. `read(connection)` gives its final data as the
arguments of its `check`, which needs at least one success of each of its `kinds`."""

import checker
from history import Op
from wire import fields

TAIL = 8


def atomically(*commands):
    return [["MULTI"], *commands, ["EXEC"]]


class Workload:
    def __init__(self, tag):
        self.tag = tag

    def key(self, name):
        return f"{{{self.tag}}}:{name}"

    def prepare(self, connection):
        pass

    def is_at_rest(self, connection):
        """Whether its data will stay as it is, now that the clients have stopped."""
        return True

    def write(self, client, commands_for):
        """Pipelines a few writes of new values."""
        values = [next(client.values) for _ in range(client.random.randint(1, 4))]
        client.perform(*((Op(self.tag, "write", value), commands_for(value)) for value in values))

    def read_tails(self, client, *names):
        reads = [read for key in map(self.key, names) for read in (["LLEN", key], ["LRANGE", key, -TAIL, -1])]
        client.perform((Op(self.tag, "read"), atomically(*reads)))

    def read_lists(self, connection, *names):
        return {name: connection.call("LRANGE", self.key(name), 0, -1) for name in names}


class Queue(Workload):
    kinds = "write", "move", "read"
    check = staticmethod(checker.check_queue)

    def push(self, client):
        self.write(client, lambda value: [["RPUSH", self.key("ready"), value]])

    def move(self, client):
        lists = [self.key("ready"), self.key("taken"), "LEFT", "RIGHT"]
        client.perform((Op(self.tag, "move"), [["BLMOVE", *lists, 0.2]]),
                       *((Op(self.tag, "move"), [["LMOVE", *lists]]) for _ in range(2)))

    def look(self, client):
        self.read_tails(client, "taken")

    writers, readers = (push, move), (look,)

    def read(self, connection):
        return self.read_lists(connection, "taken", "ready")


class IdleQueue(Queue):
    """Its workers are blocked nearly all the time."""

    kinds = "write", "move"

    def push(self, client):
        if client.random.random() < 0.2:
            super().push(client)

    def wait(self, client):
        client.perform((Op(self.tag, "move"), [["BLMOVE", self.key("ready"), self.key("taken"), "LEFT", "RIGHT", 1]]))

    writers, readers = (push, wait, wait), ()


def pairs_of(entries):
    return [(id, value) for id, (_, value) in entries]


class Stream(Workload):
    kinds = "write", "deliver", "claim", "ack"
    check = staticmethod(checker.check_stream)

    def prepare(self, connection):
        connection.call("XGROUP", "CREATE", self.key("stream"), "workers", 0, "MKSTREAM")

    def add(self, client):
        self.write(client, lambda value: [["XADD", self.key("stream"), "*", "value", value]])

    def consume(self, client):
        """Some entries are left pending. Claims take all that are, so they would show one whose XACK was undone."""
        key = self.key("stream")
        if client.random.random() < 0.2:
            op = Op(self.tag, "claim")
            reply = client.perform((op, [["XAUTOCLAIM", key, "workers", client.name, 0, 0]]))
            entries = reply[1] if reply else []
        else:
            op = Op(self.tag, "deliver")
            reply = client.perform(
                (op, [["XREADGROUP", "GROUP", "workers", client.name, "COUNT", 8, "BLOCK", 200, "STREAMS", key, ">"]]))
            entries = reply[0][1] if reply else []
        if op.ok:
            op.reply = pairs_of(entries)
        if done := [entry for entry in pairs_of(entries) if client.random.random() < 0.8]:
            client.perform((Op(self.tag, "ack", done), [["XACK", key, "workers", *(id for id, _ in done)]]))

    writers, readers = (add, consume), ()

    def read(self, connection):
        key = self.key("stream")
        last = fields(connection.call("XINFO", "GROUPS", key)[0])["last-delivered-id"]
        return {"entries": pairs_of(connection.call("XRANGE", key, "-", "+")),
                "pending": [row[0] for row in connection.call("XPENDING", key, "workers", "-", "+", 10**9)],
                "delivered": len(connection.call("XRANGE", key, "-", last))}


class Pairs(Workload):
    kinds = "write", "read"
    check = staticmethod(checker.check_pairs)
    script = "redis.call('RPUSH', KEYS[1], ARGV[1]) return redis.call('RPUSH', KEYS[2], ARGV[1])"

    def push_both(self, client):
        keys = self.key("left"), self.key("right")
        if client.random.random() < 0.5:
            self.write(client, lambda value: atomically(*(["RPUSH", key, value] for key in keys)))
        else:
            self.write(client, lambda value: [["EVAL", self.script, 2, *keys, value]])

    def look(self, client):
        self.read_tails(client, "left", "right")

    writers, readers = (push_both,), (look,)

    def read(self, connection):
        return self.read_lists(connection, "left", "right")


class Schedule(Workload):
    kinds = "write", "read"
    check = staticmethod(checker.check_schedule)

    def schedule(self, client):
        self.write(client, lambda value: [["QDELAY", self.key("later"), value, "IN", client.random.randrange(1500),
                                           "RPUSH", self.key("enqueued"), value]])

    def look(self, client):
        self.read_tails(client, "enqueued")

    writers, readers = (schedule,), (look,)

    def is_at_rest(self, connection):
        return connection.call("ZCARD", self.key("later")) == 0

    def read(self, connection):
        return self.read_lists(connection, "enqueued")


class Ballast(Workload):
    """Makes the log grow much faster than the data, so that compactions keep coming. A backlog that nobody touches
    makes snapshots take a while, and gives a small `maxmemory` something to spill."""

    kinds = ("fill",)
    size, per_megabyte = 16384, 64

    def __init__(self, tag, megabytes):
        super().__init__(tag)
        self.backlog = [str(number) for number in range(megabytes * self.per_megabyte)]

    def prepare(self, connection):
        for start in range(0, len(self.backlog), self.per_megabyte):
            values = self.backlog[start:start + self.per_megabyte]
            connection.call("RPUSH", self.key("backlog"), *(value.ljust(self.size) for value in values))

    def check(self, ops, last, backlog):
        return checker.check_ballast(ops, last, self.backlog, backlog)

    def fill(self, client):
        value = next(client.values)
        client.perform((Op(self.tag, "fill", value), [["SET", self.key("ballast"), value.ljust(self.size)]]))

    writers, readers = (fill,), ()

    def read(self, connection):
        starts = range(0, connection.call("LLEN", self.key("backlog")), self.per_megabyte)
        pieces = (connection.call("LRANGE", self.key("backlog"), at, at + self.per_megabyte - 1) for at in starts)
        return {"last": (connection.call("GET", self.key("ballast")) or "").rstrip(" "),
                "backlog": [value.rstrip(" ") for piece in pieces for value in piece]}


def every_workload(backlog_megabytes, suffix=""):
    return [*(kind(kind.__name__.lower() + suffix) for kind in (Queue, Stream, Pairs, Schedule)),
            Ballast("ballast" + suffix, backlog_megabytes)]
