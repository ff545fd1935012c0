"""A real Redis or Valkey, data of every kind to put in it, and a reading of all that a server holds.

`redis_peer.py PROGRAM FOLDER` records what that server writes, as the folders of tests/redis-files do.
"""

import hashlib
import os
import pathlib
import shutil
import socket
import subprocess
import sys
import time

import redis

# $REDIS_SERVERS can name others, with colons between. Debian's redis-check-rdb is the server under that name.
PROGRAMS = os.environ.get("REDIS_SERVERS", shutil.which("redis-check-rdb")).split(":")
FAR = 4_000_000_000_000
LIBRARY = "#!lua name={0}\nredis.register_function('{0}', function() return 1 end)"


def until(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("it never happened")
        time.sleep(0.01)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def connect(port, **options):
    client = redis.Redis("127.0.0.1", port, single_connection_client=True, **options)
    client.response_callbacks.clear()
    return client


class Peer:
    def __init__(self, program, folder, *flags, password=None, port=None):
        folder.mkdir(exist_ok=True)
        self.folder, self.port, log = folder, port or free_port(), folder.with_suffix(".log")
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--dir", folder,
                   "--repl-diskless-sync-delay", "0", "--hz", "100", *flags]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, executable=program, stdout=output, stderr=output)
        until(lambda: "ready to accept" in log.read_text().lower() or self.process.poll() is not None)
        if self.process.poll() is not None:
            raise ChildProcessError(log.read_text())
        self.client = connect(self.port, password=password)
        self.call = self.client.execute_command
        self.is_valkey = self.info("server_name") == "valkey"
        self.version = tuple(map(int, self.info("valkey_version" if self.is_valkey else "redis_version").split(".")))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.kill()
        self.process.wait()

    def info(self, field):
        return dict(line.split(":", 1) for line in self.call("INFO").decode().splitlines() if ":" in line).get(field)

    def knows(self, command):
        return self.call("COMMAND", "INFO", command) != [None]

    def rewrite_log(self):
        self.call("BGREWRITEAOF")
        until(lambda: self.info("aof_rewrite_in_progress") == self.info("aof_rewrite_scheduled") == "0")


def fill(peer, prefix, size=600):
    """Writes every type in its packed and its plain encoding, by the commands that Redis logs in other words."""
    def run(line, *more):
        words = [prefix + word[1:] if word[0] == "@" else word for word in line.split()]
        return peer.call(*words, *more) if peer.knows(words[0]) else None

    numbers = [0, 12, 13, -1, 127, 128, -4096, 4095, 32767, -32769, 2**23, 2**31, -2**63, "007", "1.0"]
    mixed, long = [*numbers, "", b"\xff\r\n\0"], "long" * 20
    for index, value in enumerate([*numbers[3:12:2], "", long, b"\xff\r\n\0"]):
        run(f"SET @string{index}", value)
    run("RPUSH @list", *mixed, long * 2, long * 60)
    run("RPUSH @long-list", *(f"{n}{long}" for n in range(size)))
    for bits in (15, 31, 63):
        run(f"SADD @intset{bits}", -5, 2**bits - 1)
    run("SADD @set", *mixed)
    run("SADD @large-set", long, *range(size))
    run("HSET @hash", *(word for value in mixed for word in (value, value)))
    run("HSET @large-hash", long, long, *range(2 * size))
    run("ZADD @zset -inf low inf high 1.5 a 3 7 1e300 b 0.1 c")
    run("ZADD @large-zset 0", long, *(word for n in range(size) for word in (n / 7, n)))
    run("GEOADD @places 13.361389 38.115556 Palermo")

    for line in ["SET @timed v EX 900000000", "SETEX @timed2 900000000 v", "EXPIRE @list 900000000",
                 f"PEXPIREAT @set {FAR}", "INCRBYFLOAT @float 1.1", "HINCRBYFLOAT @hash sum 0.1",
                 "SPOP @large-set 3", "SETBIT @bits 70 1", "BRPOPLPUSH @long-list @moved 0", "ZPOPMIN @large-zset",
                 "SORT @intset15 STORE @sorted", "ZUNIONSTORE @union 2 @zset @places", "RENAME @string0 @renamed",
                 "MOVE @string1 15", "PUBLISH news hi", "COPY @hash @copy DB 3", "GETEX @timed PX 800000000000",
                 "MSETEX 2 @m1 a @m2 b EX 900000000", "DELIFEQ @m1 a", "DELEX @m2 IFEQ b",
                 "INCREX @counter BYINT 3 EX 900000000", "HSET @fields a 1 b 2 c 3 d 4",
                 f"HPEXPIREAT @fields {FAR} NX FIELDS 2 a b", "HGETDEL @fields FIELDS 1 d",
                 "HSETEX @fields FNX EX 900000000 FIELDS 1 e 5", "HINCRBYFLOAT @fields a 0.5",
                 "HPERSIST @fields FIELDS 1 b", "HEXPIRE @large-hash 900000000 FIELDS 2 0 2"]:
        run(line)
    run("RESTORE @restored 900000000000", run("DUMP @zset"))
    run("EVAL", "redis.call('rpush', KEYS[1], 'x'); redis.call('expire', KEYS[1], 900000000)", 1, prefix + "scripted")
    if peer.knows("FUNCTION"):
        run("FUNCTION LOAD", LIBRARY.format(prefix + "restored"))
        libraries = run("FUNCTION DUMP")
        run("FUNCTION FLUSH")
        run("FUNCTION RESTORE", libraries)
        run("FUNCTION LOAD", LIBRARY.format(prefix + "loaded"))
    fill_streams(peer, run, size)


def fill_streams(peer, run, size):
    for n in range(1, size // 2):
        run(f"XADD @long-stream MAXLEN ~ {size // 3} {n}-{n % 3} job {n}", *(["more", "x"] if n % 7 == 0 else []))
    for n in range(1, 9):
        run(f"XADD @stream {n}-1 job {n}")
    for line in ["XGROUP CREATE @stream g 0", "XGROUP CREATE @stream late $", "XGROUP CREATE @empty g $ MKSTREAM",
                 "XREADGROUP GROUP g ann COUNT 3 STREAMS @stream >", "XREADGROUP GROUP g bob COUNT 2 STREAMS @stream >",
                 "XACK @stream g 1-1", "XCLAIM @stream g bob 0 2-1", "XAUTOCLAIM @stream g cyd 0 3-1 COUNT 1",
                 "XDEL @stream 8-1", "XNACK @stream g FAIL IDS 1 4-1", "XACKDEL @stream g IDS 1 5-1",
                 "XGROUP CREATE @long-stream g 0", "XREADGROUP GROUP g ann COUNT 5 STREAMS @long-stream >",
                 "XADD @drained 5-5 a b", "XTRIM @drained MAXLEN 0", "XSETID @drained 9-9"]:
        run(line)
    if peer.version >= (6, 2):
        run("XGROUP CREATECONSUMER @stream g idle")
        run("XADD @trimmed MINID ~ 1 LIMIT 10 * a b")
        run("XREADGROUP GROUP g dan COUNT 1 NOACK STREAMS @stream >")
    if peer.knows("XCFGSET"):
        for line in ["XADD @once * a 0", "XCFGSET @once IDMP-DURATION 86400", *2 * ["XADD @once IDMP p m * a 1"]]:
            run(line)


def pairs(words):
    return dict(zip(words[::2], words[1::2]))


def contents(client, like):
    """All the data, as far as a server `like` that one can show it."""
    call, found, has_field_expiry = client.execute_command, {}, like.knows("HPEXPIRETIME")
    for db in range(16):
        call("SELECT", db)
        for key in call("KEYS", "*"):
            kind = call("TYPE", key)
            value = read_stream(call, key, like) if kind == b"stream" else READERS[kind](call, key)
            if kind == b"hash" and has_field_expiry:
                value = dict(zip(value.items(), call("HPEXPIRETIME", key, "FIELDS", len(value), *value)))
            # Before 7.0 a server gives, and logs, only the time that is left.
            expiry = call("PEXPIRETIME", key) if like.version >= (7,) else call("TTL", key) > 0
            found[db, key] = kind, expiry, value
    call("SELECT", 0)
    if like.knows("FUNCTION"):
        found["libraries"] = sorted(pairs(each)[b"library_code"] for each in call("FUNCTION", "LIST", "WITHCODE"))
    return found


READERS = {
    b"string": lambda call, key: call("GET", key),
    b"list": lambda call, key: call("LRANGE", key, 0, -1),
    b"set": lambda call, key: sorted(call("SMEMBERS", key)),
    b"hash": lambda call, key: dict(sorted(pairs(call("HGETALL", key)).items())),
    b"zset": lambda call, key: [(member, float(score)) for member, score in
                                pairs(call("ZRANGE", key, 0, -1, "WITHSCORES")).items()],
}


def read_stream(call, key, like):
    stream = pairs(call("XINFO", "STREAM", key, "FULL", "COUNT", 0))
    names = [b"entries", b"last-generated-id"]
    if like.version >= (7,):
        names += [b"entries-added", b"max-deleted-entry-id"]
    if like.knows("XCFGSET"):
        names += [b"idmp-duration"]
    groups = [(group[b"name"], group[b"last-delivered-id"], group[b"pending"],
               like.version >= (7,) and group[b"entries-read"],
               [pairs(consumer)[b"name"] for consumer in group[b"consumers"]])
              for group in map(pairs, stream[b"groups"])]
    return [stream[name] for name in names], groups


def spell(found):
    return sorted(f"{key} {hashlib.sha1(repr(value).encode()).hexdigest()[:12]}" for key, value in found.items())


def record(program, folder):
    with Peer(program, folder, "--appendonly", "yes") as peer:
        if peer.version >= (7,):
            peer.call("CONFIG", "SET", "aof-timestamp-enabled", "yes")
        fill(peer, "a", 12)
        peer.call("SAVE")
        known = filter(peer.knows, ["HPEXPIRETIME", "FUNCTION", "XCFGSET"])
        lines = [".".join(map(str, peer.version)), " ".join(known), *spell(contents(peer.client, peer))]
    (folder / "contents.txt").write_text("\n".join(lines) + "\n")
    folder.with_suffix(".log").unlink()


if __name__ == "__main__":
    record(sys.argv[1], pathlib.Path(sys.argv[2]).absolute())
