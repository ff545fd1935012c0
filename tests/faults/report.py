"""What a run did, and how long writes were interrupted. Times are reported, and never judged."""

import bisect
import math
import re
from collections import Counter, defaultdict

# As the nodes' logs tell of them.
EVENTS = {"snapshots sent": r"Sending \S+ a snapshot", "catch-ups from the log": r"and is [1-9]\d* behind",
          "tails dropped": r"Dropping batches"}
EXAMPLES = 3


def count_failovers(ops, episodes):
    """Gives the unplanned and the planned ones. An epoch counts only if it acknowledged a write."""
    first_writes = {}
    for op in ops:
        if op.is_acknowledged_write and op.epoch is not None:
            first_writes.setdefault(op.epoch, op.end)
    times = sorted(first_writes.values())[1:]
    spans = [(before.end if before else 0, episode.end) for before, episode in zip([None, *episodes], episodes)
             if episode.is_planned]
    planned = sum(any(start < time <= end for start, end in spans) for time in times)
    return len(times) - planned, planned


def measure(ops, episodes):
    """For each kind of fault, pairs of the time to the next acknowledged write, and the longest time without one."""
    writes = sorted((op.end, op.start) for op in ops if op.is_acknowledged_write)
    times = defaultdict(list)
    for episode in episodes:
        first, last = (bisect.bisect(writes, (time,)) for time in (episode.struck, episode.end))
        span = writes[max(first - 1, 0):last]
        # The reply to an earlier write may only have been on its way.
        resumed = next(end for end, start in span if start > episode.struck)
        gap = max((later[0] - earlier[0] for earlier, later in zip(span, span[1:])), default=0)
        times[episode.name].append((resumed - episode.struck, gap))
    return times


def spread(values):
    values = sorted(values)
    return " ".join(f"{values[math.ceil(share * len(values)) - 1]:6.2f}" for share in (0.5, 0.9, 1))


def print_report(lab, ops, episodes):
    print(f"\n{'':44} {'To the next write':>20}   {'Longest gap':>20}")
    print(f"{'Fault, and times in seconds':38} {'Runs':>5}" + "  ".join([" median    p90  worst"] * 2))
    for name, pairs in sorted(measure(ops, episodes).items()):
        print(f"{name:38} {len(pairs):5} " + "   ".join(map(spread, zip(*pairs))))
    print("The targets are 5 s after a leader's death, and 0.5 s in a planned handover.\n")
    logs = "".join(node.log.read_text(errors="replace") for group in lab.groups for node in group.nodes)
    unplanned, planned = count_failovers(ops, episodes)
    print(f"{len(episodes)} faults, {unplanned} failovers and {planned} planned handovers")
    print(", ".join(f"{len(re.findall(words, logs))} {event}" for event, words in EVENTS.items()))
    print_outcomes(ops)


def print_outcomes(ops):
    outcomes = Counter(op.outcome for op in ops)
    print(f"{len(ops)} requests: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()))


def print_findings(findings):
    by_rule = defaultdict(list)
    for rule, evidence in findings:
        by_rule[rule].append(evidence)
    for rule, cases in by_rule.items():
        print(f"BROKEN: {rule} ({len(cases)})")
        for case in cases[:EXAMPLES]:
            print(f"  {str(case)[:400]}")
