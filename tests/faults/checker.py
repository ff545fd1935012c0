"""The rules that a history and the final data must keep. Each function yields pairs of a broken rule and its evidence.

Every message is written once and never removed, so the final data shows all that took effect, in its order."""

import enum
from collections import Counter, defaultdict

from history import Outcome
from wire import Refusal

# Why a node may turn a request down. Any other error is a fault of its own.
REFUSALS = ("READONLY", "LOADING", "MASTERDOWN", "NOREPLICAS", "EXECABORT")
CLUSTER_REFUSALS = (*REFUSALS, "MOVED", "TRYAGAIN", "CLUSTERDOWN")


class Broken(enum.StrEnum):
    LOST = "an acknowledged write was lost"
    REFUSED_BUT_DONE = "a refused write took effect"
    NEVER_WRITTEN = "a value is there that nobody wrote"
    TWICE = "a message was enqueued twice"
    ORDER = "writes took effect out of order"
    READ_UNDONE = "what was read is no longer there"
    DELIVERY_UNDONE = "a delivery was undone"
    STRAY_DELIVERY = "a message was taken that nobody can have asked for"
    ACK_UNDONE = "an acknowledged XACK was undone"
    TORN_PAIR = "half of a transaction or script took effect"
    UNEQUAL = "the nodes hold different data"
    STRAY_KEY = "a node has keys in a slot that its shard does not own"
    ODD_ERROR = "a request got an unexpected error"
    IDLE = "a kind of request never succeeded, so nothing was checked"
    STUCK = "a node or the group did not carry on"


def of_kind(ops, *kinds):
    return [op for op in ops if op.kind in kinds]


def answered(ops, *kinds):
    return [op for op in of_kind(ops, *kinds) if op.ok and op.reply]


def check_replies(ops, kinds, refusals=REFUSALS):
    for op in ops:
        has_error = isinstance(op.reply, list) and any(isinstance(part, Refusal) for part in op.reply)
        if op.outcome == Outcome.REFUSED and not op.reply.startswith(refusals) or has_error:
            yield Broken.ODD_ERROR, op
    for kind in kinds:
        if not answered(ops, kind):
            yield Broken.IDLE, kind


def check_presence(ops, values):
    """`values` must have each acknowledged write once, and may have those of unknown outcome."""
    writes, counts = {op.value: op for op in of_kind(ops, "write")}, Counter(values)
    for op in writes.values():
        if op.ok and op.value not in counts:
            yield Broken.LOST, op
        if op.outcome == Outcome.REFUSED and op.value in counts:
            yield Broken.REFUSED_BUT_DONE, op
    for value, count in counts.items():
        if value not in writes:
            yield Broken.NEVER_WRITTEN, value
        elif count > 1:
            yield Broken.TWICE, writes[value]


def check_order(ops, values):
    """A write follows those before it on its connection, and all that were acknowledged before it was sent."""
    writes = {op.value: (number, op) for number, op in enumerate(of_kind(ops, "write"))}
    last_on_link, latest_start = {}, 0
    for number, op in (writes[value] for value in dict.fromkeys(values) if value in writes):
        if number < last_on_link.get(op.link, 0) or op.ok and op.end < latest_start:
            yield Broken.ORDER, op
        last_on_link[op.link], latest_start = number, max(latest_start, op.start)


def check_tails(ops, values):
    """A read gives a list's length and its last values. It may be stale, but the list must go on from there."""
    for op in answered(ops, "read"):
        length, tail = op.reply[:2]
        if values[length - len(tail):length] != tail:
            yield Broken.READ_UNDONE, op


def check_queue(ops, taken, ready):
    """Workers move values from the head of `ready` to the end of `taken`."""
    yield from check_presence(ops, taken + ready)
    yield from check_order(ops, taken + ready)
    yield from check_tails(ops, taken)
    moves, not_handed_out = answered(ops, "move"), set(taken)
    for op in moves:
        if op.reply not in not_handed_out:
            yield Broken.DELIVERY_UNDONE, op
        not_handed_out.discard(op.reply)
    if len(not_handed_out) > sum(op.outcome == Outcome.UNKNOWN for op in of_kind(ops, "move")):
        yield Broken.STRAY_DELIVERY, sorted(not_handed_out)


def check_stream(ops, entries, pending, delivered):
    """`entries` are pairs of id and value, of which the first `delivered` have been given out. `pending` are ids.

    The reply of a delivery or a claim is a list of such pairs, and so is the value of an XACK."""
    values, id_of = [value for _, value in entries], {value: id for id, value in entries}
    yield from check_presence(ops, values)
    yield from check_order(ops, values)
    for op in answered(ops, "write"):
        if id_of.get(op.value, op.reply) != op.reply:
            yield Broken.LOST, op

    acks = defaultdict(list)
    for op in of_kind(ops, "ack"):
        for _, value in op.value:
            acks[value].append(op)
    pending, given_out, seen = set(pending), set(values[:delivered]), set()
    for op in answered(ops, "deliver", "claim"):
        for id, value in op.reply:
            if id_of.get(value) != id:
                yield Broken.READ_UNDONE, op
            elif any(ack.ok and ack.end < op.start for ack in acks[value]):
                yield Broken.ACK_UNDONE, op
            elif value not in given_out or op.kind == "deliver" and value in seen:
                yield Broken.DELIVERY_UNDONE, op
            if op.kind == "deliver":
                seen.add(value)
    for id, value in entries:
        outcomes = {ack.outcome for ack in acks[value]}
        is_settled = value in given_out and id not in pending
        if Outcome.OK in outcomes and not is_settled:
            yield Broken.ACK_UNDONE, next(ack for ack in acks[value] if ack.ok)
        elif is_settled and outcomes == {Outcome.REFUSED}:
            yield Broken.REFUSED_BUT_DONE, acks[value][0]
        elif is_settled and not outcomes:
            yield Broken.DELIVERY_UNDONE, f"{value} is not pending, though nobody acknowledged it"


def check_pairs(ops, left, right):
    """Each write adds its value to both lists, and each read gives the length and tail of both."""
    yield from check_presence(ops, left)
    yield from check_order(ops, left)
    yield from check_tails(ops, left)
    if left != right:
        yield Broken.TORN_PAIR, sorted(set(left) ^ set(right))
    for op in answered(ops, "read"):
        if op.reply[:2] != op.reply[2:]:
            yield Broken.TORN_PAIR, op


def check_schedule(ops, enqueued):
    """All that was scheduled has fallen due."""
    yield from check_presence(ops, enqueued)
    yield from check_tails(ops, enqueued)


def check_ballast(ops, last, backlog_at_start, backlog):
    """Each fill replaces the one value, of which `last` is left."""
    if last and last not in {op.value for op in ops if op.outcome != Outcome.REFUSED}:
        yield Broken.NEVER_WRITTEN, last
    if backlog != backlog_at_start:
        yield Broken.LOST, f"the backlog has changed, and has {len(backlog)} of {len(backlog_at_start)} values"


def check_copies(copies):
    """`copies` has each node's data by its name."""
    (first, data), *rest = copies.items()
    for name, other in rest:
        if other != data:
            yield Broken.UNEQUAL, f"{first} and {name}: {[part for part in data if data[part] != other[part]]}"
