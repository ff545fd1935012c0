#!/usr/bin/env python3
"""Sends the same random commands to Millrace and to Redis, and compares every reply. From time to time, and at the
end, it compares all the data after kill -9 and a restart, and again after a compaction and a restart."""

import argparse
import os
import reprlib
import sys
import tempfile
import time
from collections import Counter, deque
from pathlib import Path

from compare import first_difference
from generator import DATABASES, Generator
from resp import items_of, parse, request
from servers import Millrace, Redis
from templates import FAMILIES

COMMANDS_BETWEEN_RESTARTS = 100_000
READERS = {
    b"string": ["GET key"],
    b"list": ["LRANGE key 0 -1"],
    b"hash": ["HGETALL key"],
    b"set": ["SMEMBERS key"],
    b"zset": ["ZRANGE key 0 -1 WITHSCORES"],
    b"stream": ["XRANGE key - +", "XPENDING key workers - + 1000000", "XPENDING key audit - + 1000000"],
}

brief = reprlib.Repr()
brief.maxlist, brief.maxother, brief.maxlevel = 24, 200, 8


def show(words):
    shown = [repr(word[:60])[2:-1] + "..." * (len(word) > 60) or '""' for word in words[:30]]
    return " ".join(shown) + f" ... ({len(words)} words)" * (len(words) > 30)


def narrowed(theirs, ours):
    """Gives the path to the first place where two replies differ, and what each has there."""
    path = ""
    while len(items_of(theirs)) == len(items_of(ours)) and items_of(theirs) != items_of(ours):
        place = next(n for n, pair in enumerate(zip(items_of(theirs), items_of(ours))) if pair[0] != pair[1])
        after = items_of(theirs)[place - 1] if place else None
        path += f"[{place}, after {after[:30]}]" if isinstance(after, bytes) else f"[{place}]"
        theirs, ours = items_of(theirs)[place], items_of(ours)[place]
    return path, theirs, ours


class Difference(Exception):
    pass


class Comparison:
    def __init__(self, redis, millrace):
        self.redis, self.millrace = redis, millrace
        self.old_redis = redis.info("redis_version").startswith("7.")
        self.history = deque(maxlen=50_000)
        self.known = Counter()

    def run(self, steps):
        answers = zip(steps, self.redis.connection.run(steps), self.millrace.connection.run(steps), strict=True)
        for step, expected, actual in answers:
            self.history.append(step)
            if expected != actual and (found := first_difference(step, expected, actual, self.old_redis, self.known)):
                raise Difference(self.describe(*found))

    def describe(self, words, theirs, ours):
        requests = [sent for step in self.history for sent in parse(step)]
        keys = {word for word in words + parse(self.history[-1])[0] if word == b"lex" or word[-2:-1] == b":"}
        context = (b"HELLO", b"SELECT", b"SWAPDB", b"FLUSHDB", b"FLUSHALL")
        related = [show(sent) for sent in requests if sent[0] in context or keys.intersection(sent)]
        path, theirs, ours = narrowed(theirs, ours)
        return "\n".join(["The last requests on these keys:", *(f"    {line}" for line in related[-40:]),
                          f"Request:  {show(words)}", f"Redis:    {path} {brief.repr(theirs)}",
                          f"Millrace: {path} {brief.repr(ours)}"])

    def readers_of(self, key):
        kind = self.redis.connection.call("TYPE", key)[1]
        lines = ["PEXPIRETIME key", *READERS[kind]]
        if kind == b"stream" and not self.old_redis:
            lines.append("XINFO STREAM key FULL COUNT 0")
        readers = [request(*(key if word == "key" else word for word in line.split())) for line in lines]
        if kind == b"hash" and not self.old_redis:
            fields = self.redis.connection.call("HKEYS", key)
            readers.append(request("HPEXPIRETIME", key, "FIELDS", len(fields), *fields))
        return readers

    def compare_data(self, when):
        try:
            for database in DATABASES:
                self.run([request("HELLO", 3), request("SELECT", database), request("KEYS", "*")])
                for key in sorted(self.redis.connection.call("KEYS", "*")):
                    self.run(self.readers_of(key))
        except Difference as difference:
            raise Difference(f"{difference}\nFound in the data {when}.") from None

    def compare_recoveries(self):
        self.compare_data("before a restart")
        self.millrace.crash_and_restart()
        self.compare_data("after kill -9 and a restart")
        self.millrace.compact()
        self.millrace.crash_and_restart()
        self.compare_data("after a compaction and a restart")

    def start_afresh(self):
        self.run([request("FLUSHALL")])
        self.history.clear()


def compare(comparison, options):
    """Gives the number of differences found."""
    generator = Generator(options.seed, comparison.old_redis, options.mostly)
    # At least two rounds, so that one recovery starts from a snapshot and goes on with the log.
    interval = min(COMMANDS_BETWEEN_RESTARTS, options.commands // 2)
    sent, recovered_at, failures, began = 0, 0, 0, time.monotonic()
    while sent < options.commands and failures < options.failures:
        steps, count = generator.batch()
        sent += count
        try:
            comparison.run(steps)
            if sent >= min(recovered_at + interval, options.commands):
                recovered_at = sent
                comparison.compare_recoveries()
                print(f"{sent:,} commands, {sent / (time.monotonic() - began):,.0f} a second", flush=True)
        except Difference as difference:
            print(f"\nA difference with --seed {options.seed}, within {sent:,} commands. {difference}", flush=True)
            failures += 1
            comparison.start_afresh()
    for reason, count in comparison.known.most_common():
        print(f"{count:9,} known: {reason}")
    print(f"{failures} unexplained differences in {sent:,} commands")
    return failures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    built = os.environ.get("MILLRACE", Path(__file__).parents[2] / "build/millrace")
    parser.add_argument("--millrace", default=built, type=os.path.abspath, metavar="PATH", help="the server to test")
    parser.add_argument("--redis", default="/usr/bin/redis-check-rdb", type=os.path.abspath, metavar="PATH",
                        help="the server of Redis 8.8, or of 7.0, which is sent only what the two agree on")
    parser.add_argument("--commands", default=40_000, type=int, metavar="N", help="how many to send")
    parser.add_argument("--seed", default=1, type=int, metavar="S", help="chooses the commands")
    parser.add_argument("--mostly", choices=sorted(FAMILIES.keys() - {"generic"}), help="a family to dwell on")
    parser.add_argument("--failures", default=1, type=int, metavar="N",
                        help="how many differences to stop at; both servers are emptied after each")
    options = parser.parse_args()
    with (tempfile.TemporaryDirectory(prefix="millrace-test-") as folder,
          Redis(options.redis, Path(folder)) as redis, Millrace(options.millrace, Path(folder)) as millrace):
        print(f"Seed {options.seed}, against Redis {redis.info('redis_version')}", flush=True)
        try:
            return 1 if compare(Comparison(redis, millrace), options) else 0
        except (OSError, ValueError):
            print(f"The run with --seed {options.seed} broke off. Millrace's output:\n{millrace.log.read_text()}")
            raise


if __name__ == "__main__":
    sys.exit(main())
