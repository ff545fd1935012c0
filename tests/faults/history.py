"""What clients asked for, and what they were told."""

import enum
import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any


class Outcome(enum.StrEnum):
    OK = "ok"
    REFUSED = "refused"  # An error reply: it must have had no effect.
    UNKNOWN = "unknown"  # No reply: it may take effect, at any later time.


@dataclass(slots=True)
class Op:
    key: str
    kind: str
    value: Any = None
    outcome: Outcome = Outcome.UNKNOWN
    reply: Any = None
    # On the monotonic clock: from before it was sent, until after its reply or the loss of its connection.
    start: float = 0
    end: float = 0
    address: str = ""
    epoch: int | None = None
    link: int = 0  # The number of its connection, on which requests run in the order of the history.

    @property
    def ok(self):
        return self.outcome == Outcome.OK

    @property
    def is_acknowledged_write(self):
        return self.ok and self.kind == "write"


class History:
    """Any thread may add to it."""

    def __init__(self):
        self.ops = []

    def by_key(self):
        ops = defaultdict(list)
        for op in self.ops:
            ops[op.key].append(op)
        return ops

    def has_write_since(self, time):
        """Whether a write that was sent after this time has been acknowledged."""
        return any(op.is_acknowledged_write and op.start > time for op in self.ops[-500:])

    def save(self, path):
        with open(path, "w") as file:
            for op in self.ops:
                print(json.dumps({name: getattr(op, name) for name in Op.__slots__}), file=file)
