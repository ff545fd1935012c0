"""Judges two replies to a step. Only what Redis leaves unspecified is normalised: order, random picks and times."""

from generator import AGES, FAR_MILLIS, FAR_SECONDS
from known import known_difference
from resp import error_of, items_of, parse
from templates import RELAYS

RELAY_TEXTS = [relay.encode() for relay in RELAYS]
SLACK_SECONDS = 60


class About:
    """A time that depends on when a server ran a request."""

    def __init__(self, value, slack):
        self.value, self.slack = value, slack

    def __eq__(self, other):
        return isinstance(other, About) and abs(self.value - other.value) <= self.slack

    def __repr__(self):
        return f"about {self.value}"


def clocked(reply, unit=1000, exact_from=float("inf")):
    if isinstance(reply, list):
        return [clocked(item, unit, exact_from) for item in reply]
    if isinstance(reply, tuple) and reply[0] == ":" and 0 <= int(reply[1]) < exact_from:
        return About(int(reply[1]), SLACK_SECONDS * unit)
    return reply


def unordered(reply, width=1):
    items = items_of(reply)
    if width == 1:
        items.sort()
    else:
        items[:] = sorted(map(list, zip(items[::2], items[1::2], strict=True)))
    return reply


def scanned(reply, width):
    if isinstance(reply, list):
        unordered(reply[1], width)
    return reply


def shape(reply):
    if isinstance(reply, list):
        return [shape(item) for item in reply]
    if isinstance(reply, bytes):
        return "a string"
    return ("~", shape(reply[1])) if reply[0] == "~" else "a double" if reply[0] == "," else reply


def pending(reply):
    for row in items_of(reply):
        if isinstance(row, list) and len(row) == 4 and isinstance(row[0], bytes):
            row[2] = clocked(row[2])
    return reply


def claimed(reply, words):
    """Normalises XREADGROUP with CLAIM. Which deliveries fell in one millisecond decides their order after RESTORE."""
    streams = items_of(reply)
    for entries in streams[1::2] if isinstance(reply, tuple) else [stream[1] for stream in streams]:
        if AGES not in words:
            entries.sort(key=lambda entry: (entry[0], entry[3:]))
        for entry in entries:
            entry[2:3] = clocked(entry[2:3])
    return reply


def described(reply):
    """Normalises XINFO. When a consumer last polled is not kept over a restart."""
    items = items_of(reply)
    for place, (name, value) in enumerate(zip([None, *items], items)):
        if name in (b"seen-time", b"active-time", b"idle", b"inactive"):
            items[place] = "a time"
        elif name == b"pending":
            for row in items_of(value):
                row[-2] = clocked(row[-2])
        elif name not in (b"entries", b"first-entry", b"last-entry"):
            described(value)
    return reply


NORMALISERS = {name.encode(): normaliser for names, normaliser in [
    ("KEYS HKEYS HVALS SMEMBERS SUNION SINTER SDIFF SPOP", lambda reply, _: unordered(reply)),
    ("HGETALL", lambda reply, _: unordered(reply, 2)),
    ("SCAN SSCAN", lambda reply, _: scanned(reply, 1)),
    ("HSCAN ZSCAN", lambda reply, words: scanned(reply, 1 if b"NOVALUES" in words else 2)),
    ("RANDOMKEY HRANDFIELD SRANDMEMBER ZRANDMEMBER", lambda reply, _: shape(reply)),
    ("TTL HTTL", lambda reply, _: clocked(reply, 1)),
    ("PTTL HPTTL", lambda reply, _: clocked(reply)),
    ("EXPIRETIME HEXPIRETIME", lambda reply, _: clocked(reply, 1, FAR_SECONDS)),
    ("PEXPIRETIME HPEXPIRETIME", lambda reply, _: clocked(reply, 1000, FAR_MILLIS)),
    ("XPENDING", lambda reply, _: pending(reply)),
    ("XREADGROUP", lambda reply, words: claimed(reply, words) if b"CLAIM" in words else reply),
    ("XINFO", lambda reply, _: described(reply)),
    ("HELLO", lambda reply, _: error_of(reply) or items_of(reply)[4:6]),  # The others name the server or the client.
] for name in names.split()}


def unrelayed(words):
    return words[3:] if words[0] == b"EVAL" and words[1] in RELAY_TEXTS else words


def exchanges(step, expected, actual):
    """Gives each request with its two replies. A queued request comes again with its part of EXEC's replies.
    An EXEC after WATCH is followed by the words of the request that may have aborted it."""
    requests, queued = parse(step), []
    for words, theirs, ours in zip(requests, parse(expected), parse(actual), strict=True):
        if words == [b"EXEC"] and isinstance(theirs, list) and isinstance(ours, list) and len(theirs) == len(ours):
            yield from zip(queued, theirs, ours, strict=True)
            continue
        if theirs == ("+", b"QUEUED"):
            queued.append(words)
        if words == [b"EXEC"] and requests[0][0] == b"WATCH":
            words = [b"EXEC", *unrelayed(requests[1])]
        yield words, theirs, ours


def first_difference(step, expected, actual, old_redis, tally):
    """Gives (request, Redis's reply, Millrace's reply) or None, and counts the known differences in `tally`."""
    for words, theirs, ours in exchanges(step, expected, actual):
        if theirs == ours:
            continue
        words = unrelayed(words)
        if normalise := NORMALISERS.get(words[0]):
            theirs, ours = normalise(theirs, words), normalise(ours, words)
        if theirs != ours:
            if not (reason := known_difference(words, theirs, ours, old_redis)):
                return words, theirs, ours
            tally[reason] += 1
    return None
