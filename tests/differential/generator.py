"""Turns templates into random steps. The steps depend on the seed alone, never on a reply or on the clock."""

import random
import re
from collections import defaultdict

from resp import array, bulk, request
from templates import FAMILIES, RELAYS, SCRIPTS, SMALL_SCRIPTS

# Absolute times are long past, or later than this (the year 2128). Relative ones end well before it. So nothing
# expires during a run, and a stream's next automatic id does not depend on the clock.
FAR_SECONDS = 5_000_000_000
FAR_MILLIS = FAR_SECONDS * 1000
# Only what was released, or claimed with a TIME, has been idle this long. So its order owes nothing to the clock.
AGES = b"100000000000"
DATABASES = [0, 1, 15]
KEYS_PER_FAMILY = 4
MOST = 2**63 - 1

# None of these is a time that is near, an offset that is large but allowed, or a stream's `*`.
JUNK = ["", "x", "0", "-1", "1.5", "01", " 1", "nan", "(", "NX", "COUNT", "LIMIT", "WITHSCORES",
        MOST, MOST + 1, -MOST - 1]
CLOSERS = {"[": "]", "(": ")", "{": "}", "<": ">"}


class Generator:
    def __init__(self, seed, old_redis, family=None):
        self.rng = random.Random(seed)
        self.random = self.rng.random
        self.old_redis = old_redis
        self.families = [name for name in FAMILIES if name != "generic"] + ["hash", "zset", "stream"]
        if family:
            self.families += [family] * 100
        self.keys = {name: [bulk(f"{name}:{n}") for n in range(KEYS_PER_FAMILY)] for name in FAMILIES}
        self.keys["lex"] = self.keys["zset"]
        self.keys["bitmap"][0] = self.keys["string"][0]
        self.all_keys = [key for name in FAMILIES if name != "generic" for key in self.keys[name]]
        self.stream_ends = defaultdict(lambda: FAR_MILLIS + 1000)
        self.junk = self.one_of(JUNK)
        self.relay = self.one_of(RELAYS)
        self.kinds = self.argument_kinds()
        self.templates = {name: self.compile_family(text) for name, text in FAMILIES.items()}

    def pick(self, choices):
        return choices[int(self.random() * len(choices))]

    def one_of(self, texts):
        bulks, chance = [bulk(text) for text in texts], self.random
        return lambda: bulks[int(chance() * len(bulks))]

    def argument_kinds(self):
        """Gives, for each lower-case word of the templates, a function that makes such an argument."""
        rng, one_of, chance = self.rng, self.one_of, self.random

        def mostly(usual, rare, rarity):
            return lambda: rare() if chance() < rarity else usual()

        def lasting(unit):
            # Two are as good as never equal, which would make GT and LT depend on the clock.
            return mostly(lambda: bulk(unit * rng.randrange(10**6, 10**9)), one_of([0, -5]), 0.1)

        def moment(unit):
            return one_of([unit * FAR_SECONDS + n * 777 for n in range(8)] + [1000])

        def stream_id(form):
            return lambda: bulk(form % (self.stream_ends[self.key] - int(chance() ** 4 * 300)))

        common = [b"", b"a", b"b", b"ab", b"B", b"0", b"7", b"-3", b"12", b"2.5", b"\xff\r\n\0", "é".encode()]
        names = [b"m%d" % n for n in range(1500)] + [b"%d" % (n * 37) for n in range(500)]
        long_texts = [b"%d:" % size + rng.randbytes(size).replace(b"\0", b".") for size in (60, 62, 125, 250, 500)]
        huge_texts = [b"%d:" % size + b"abc" * (size // 3) for size in (1020, 2040, 4090, 8190, 17_000, 70_000)]
        large = mostly(one_of(long_texts), one_of(huge_texts), 0.1)
        usual, varied = one_of(common), one_of(names)
        scores = [n / 4 for n in range(-40, 40)] + [*range(-5, 30), "inf", "-inf", "+inf", "1e3", 2**53, 1798880000001]
        if not self.old_redis:
            scores += [0.1, 1 / 3, "-0", "1e-7", "1.5e300", "1e17", "123456789.125"]
        recent_id = mostly(stream_id("%d-0"), mostly(stream_id("%d"), stream_id("%d-1"), 0.5), 0.2)

        def member():
            draw = chance()
            return large() if draw < 0.03 else varied() if self.in_bulk or draw < 0.25 else usual()

        def new_id():
            self.stream_ends[self.key] += 1
            return bulk(self.pick(["%d-0", "%d-0", "%d-*", "%d"]) % self.stream_ends[self.key])

        def new_ids():
            first = self.stream_ends[self.key] + 2
            self.stream_ends[self.key] += self.pick([3, 3, 10, 30, 250])
            self.words.append(bulk(first))
            return bulk(self.stream_ends[self.key])

        return {
            "key": lambda: self.key,
            "other": self.some_key,
            "setkey": lambda: self.pick(self.keys["set"]),
            "lexkey": one_of(["lex"]),
            "weight": one_of([b"weight:" + text for text in common]),
            "lookup": one_of(["weight:*", "weight:*->field"]),
            "database": one_of(DATABASES),
            "pattern": one_of(["*", "*1", "?", "[a-l]*", "m1*0", "[^m]*", "s*:[02]", "\\a*"]),
            "member": member,
            "value": member,
            "digest": one_of(["e6c632b61e964e1f", "0000000000000000"]),  # The first is that of "a".
            "integer": mostly(one_of(range(-20, 300)), one_of([MOST, -MOST - 1, 2**31, -2**31, 2**32, 2**15]), 0.1),
            "operand": mostly(one_of(range(-20, 300)), one_of([2**61, -2**61, 2**31, -2**31, 2**32, 2**15]), 0.1),
            "float": one_of([0, 1, -1, 0.5, -2.25, 0.1, "3e2", "1e-3", 1000000.125]),
            "score": one_of(scores),
            "bound": one_of([*scores, *(f"({score}" for score in scores), *["-inf", "+inf"] * 40]),
            "edge": one_of([sign + text for sign in (b"[", b"(") for text in common + names[:20]] + ["-", "+"] * 10),
            "index": mostly(one_of(range(-6, 9)), one_of(range(-700, 700)), 0.2),
            "count": mostly(one_of([0, 1, 1, 2, 3, 5, 10]), one_of(range(300)), 0.1),
            "offset": mostly(one_of(range(70)), one_of(range(0, 40_000, 61)), 0.1),
            "width": one_of(["u1", "u4", "u8", "u16", "u31", "u63", "i1", "i5", "i8", "i32", "i63", "i64"]),
            "slot": one_of([*range(70), "#0", "#1", "#2", "#500"]),
            "timeout": one_of([0, 0.5, 10]),
            "seconds": lasting(1),
            "millis": lasting(1000),
            "unixtime": moment(1),
            "unixmillis": moment(1000),
            "id": recent_id,
            "newid": new_id,
            "newids": new_ids,
            "position": mostly(mostly(recent_id, stream_id("(%d-0"), 0.3), one_of(["-", "+"]), 0.5),
            "fresh": one_of([">"]),
            "group": one_of(["workers", "workers", "audit"]),
            "consumer": one_of(["one", "two", "three"]),
            "idle": one_of([0, 0, 10**9]),
            "ages": one_of([AGES]),
            "producer": one_of(["p", "q", "pq"]),
            "message": one_of(["1", "2", "3", "4", "q1", "x" * 3000]),
            "small_script": one_of(SMALL_SCRIPTS),
            **{name: one_of([" ".join(text.split())]) for name, text in SCRIPTS.items()},
        }

    def some_key(self):
        return self.pick(self.all_keys if self.random() < 0.02 else self.keys[self.family])

    def compile_family(self, text):
        templates = []
        for line in text.strip().splitlines():
            weight, marks, syntax = re.fullmatch(r"\s*(\d*) ?((?:new |exact |queued )*)(.*)", line).groups()
            if not (self.old_redis and "new" in marks):
                parts = [self.compile(re.findall(r"[][(){}<>|]|[^][(){}<>|\s]+", part)) for part in syntax.split(";")]
                templates += [([part for [part] in parts], "exact" in marks, "queued" in marks)] * int(weight or 1)
        return templates

    def compile(self, tokens, closer=None):
        """Takes tokens up to `closer`. Gives a function for each alternative, which appends to `self.words`."""
        alternatives = [[]]
        while tokens and (token := tokens.pop(0)) != closer:
            if token == "|":
                alternatives.append([])
            elif token in CLOSERS:
                alternatives[-1].append(self.group(token, self.compile(tokens, CLOSERS[token])))
            else:
                alternatives[-1].append(self.kinds.get(token) or (lambda word=bulk(token): word))

        def sequence(parts):
            def write():
                for part in parts:
                    if word := part():
                        self.words.append(word)
            return write

        return [sequence(parts) for parts in alternatives]

    def group(self, opener, alternatives):
        def repeat():
            self.in_bulk = self.random() < self.bulk_chance
            times = self.pick([20, 60, 130, 520] if self.in_bulk else [1, 1, 1, 2, 2, 3, 5])
            if opener == "<":
                self.words.append(bulk(times))
            for _ in range(times):
                alternatives[0]()
            self.in_bulk = False

        if opener == "(":
            return lambda: self.pick(alternatives)()
        if opener == "[":
            return lambda: self.random() < 0.4 and alternatives[0]()
        return repeat

    def garble(self, words):
        """Spoils a request, but leaves its name and its first argument."""
        place = 2 + int(self.random() * max(len(words) - 1, 0))
        how = self.random()
        if how < 0.5:
            words[place:place + 1] = [self.junk()]
        elif how < 0.65:
            words.insert(place, self.junk())
        elif how < 0.85:
            del words[place:place + 1]
        else:
            del words[place - 1:]

    def plain_requests(self):
        """Gives the requests of one template, and whether they must be sent inside MULTI."""
        parts, exact, queued = self.pick(self.templates["generic" if self.random() < 0.08 else self.family])
        self.key, self.in_bulk, requests = self.some_key(), False, []
        for write in parts:
            words = self.words = []
            write()
            # In Redis 7.0 a word too many for ZRANK aborts its transaction, and LREM takes a count of -2^63.
            fragile = self.old_redis and words[0] in (bulk("ZRANK"), bulk("ZREVRANK"), bulk("LREM"))
            if not exact and not fragile and self.random() < 0.06:
                self.garble(words)
            if not exact and not queued and self.random() < 0.05:
                words[:0] = [bulk("EVAL"), self.relay(), bulk(0)]
            requests.append(array(words))
        return requests, queued

    def step(self):
        requests, queued = self.plain_requests()
        if not queued and self.random() > 0.02:
            return requests
        if not queued and self.random() < 0.3:
            return [array([bulk("WATCH"), self.key]), *requests, request("MULTI"), request("EXEC")]
        for _ in range(self.pick([0, 1, 2, 4])):
            requests += self.plain_requests()[0]
        return [request("MULTI"), *requests, request("EXEC" if self.random() < 0.95 else "DISCARD")]

    def batch(self):
        """Gives steps that dwell on one family, so that its values have time to grow, and their number of requests."""
        self.family = self.pick(self.families)
        self.bulk_chance = self.pick([0, 0, 0.005, 0.04])
        steps = [[request("HELLO", self.pick([2, 3]))], [request("SELECT", self.pick(DATABASES))]]
        if self.random() < 0.1:
            upheavals = [("SWAPDB", self.pick(DATABASES), self.pick(DATABASES))] * 8 + [("FLUSHDB",)] * 3
            steps.append([request(*self.pick([*upheavals, ("FLUSHALL",)]))])
        steps += [self.step() for _ in range(400)]
        return [b"".join(step) for step in steps], sum(map(len, steps))
