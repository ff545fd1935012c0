#!/usr/bin/python3
"""Grows a cluster from two shards to three and drains one, again and again, under load and with a fault each time."""

import argparse
import contextlib
import random
import sys
import time
from collections import Counter

from checker import CLUSTER_REFUSALS, Broken, answered
from clients import Redirected
from harness import conduct, parse_with_usual_options
from lab import Stuck, wait_for
from load import Load
from move_faults import BLOWS, ENDED, FAULTS, STEPS, MoveScene, change_the_owner_early
from report import print_outcomes
from shards import SLOTS, Cluster, tag_in
from workloads import IdleQueue, Pairs, Queue, Schedule, Stream

BANDS = 6  # A move takes about a sixth of the slots.


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"A fault is BLOW@STEP, and by default each is played "
                                     f"once. Blows: {' '.join(BLOWS)}. Steps: {' '.join(STEPS)}.")
    return parse_with_usual_options(parser, parser.add_mutually_exclusive_group(), FAULTS, rate=4)


def spread(kinds):
    """Each kind comes once in each band of the slots."""
    kinds = list(kinds) * BANDS
    width = SLOTS // len(kinds)
    return [kind(tag_in(range(number * width, (number + 1) * width), kind.__name__.lower()))
            for number, kind in enumerate(kinds)]


def plan(options):
    if options.sabotage:
        return [("sabotage", change_the_owner_early, "snapshot")]
    names = (options.faults or random.Random(options.seed).sample(list(FAULTS), len(FAULTS))) * options.repeat
    return [(name, *FAULTS[name]) for name in names]


def next_order(cluster, chooser):
    """Grows if a group has no slots, and otherwise drains one."""
    for name, slots in cluster.owned().items():
        if not slots:
            cluster.run("undrain", name)
            return ["rebalance"]
    return ["drain", chooser.choice(list(cluster.groups))]


def expect_shares(cluster, order):
    counts = {name: len(slots) for name, slots in cluster.owned().items()}
    shares = [count for name, count in counts.items() if name not in order]
    if sum(shares) != SLOTS or max(shares) - min(shares) > 1:
        raise Stuck(f"{' '.join(order)} has left the slots at {counts}")


def await_progress(load):
    """Each workload must take a write from now on, and have had each kind of request answered."""
    now = time.monotonic()

    def has_all():
        ops = load.history.by_key()
        return all(any(op.is_acknowledged_write and op.start > now for op in ops[workload.tag][-100:]) and
                   all(answered(ops[workload.tag], kind) for kind in workload.kinds) for workload in load.workloads)
    wait_for("every workload to make progress", has_all, rest=0.2)


def print_report(cluster, ops, hits):
    print(f"\n{'Blows, by the step that they hit':32}" + "".join(f"{step:>10}" for step in (*STEPS, ENDED)))
    for blow in dict.fromkeys(blow for blow, _ in hits):
        print(f"{blow:32}" + "".join(f"{hits[blow, step]:10}" for step in (*STEPS, ENDED)))
    commands = cluster.log.read_text()
    print(f"\n{commands.count('] Moving')} moves begun, and {commands.count('Trying again')} tried again")
    print_outcomes(ops)
    refusals = Counter(op.reply.split()[0] for op in ops if op.outcome == "refused")
    print("Refused with " + ", ".join(f"{word} {count}" for word, count in refusals.most_common()))


def examine(lab, options):
    """Gives the broken rules."""
    cluster = Cluster(lab)
    cluster.add_groups("a", "b")
    cluster.run("rebalance")
    workloads = spread([Queue] if options.sabotage else [Queue, Stream, IdleQueue, Pairs, Schedule])
    load = Load(workloads, [Redirected(lab)], [Redirected(lab)], options.rate, options.seed)
    load.start(lambda workload: cluster.owner_of(workload.tag).leader())
    cluster.add_groups("c")

    chooser, hits, findings = random.Random(options.seed), Counter(), []
    try:
        for number, (name, blow, step) in enumerate(plan(options), 1):
            order = next_order(cluster, chooser)
            scene = MoveScene(cluster, order, f"{options.seed} {number}")
            print(f"{time.strftime('%T')} ({time.monotonic():.2f}) {number}: {name}, in {' '.join(order)}, from "
                  f"{scene.source.name} to {scene.target.name}", flush=True)
            findings += scene.play(blow, step)
            hits[name.partition("@")[0], scene.hit] += 1
            expect_shares(cluster, order)
        await_progress(load)
    except Stuck as error:
        findings.append((Broken.STUCK, error))
        lab.heal()
    load.stop()
    findings += load.judge(lambda workload: cluster.owner_of(workload.tag).holders(), CLUSTER_REFUSALS)
    if not findings:
        with contextlib.suppress(Stuck):
            wait_for("the last deletions", lambda: not any(cluster.find_stray_keys()))
    findings += cluster.find_stray_keys()
    print_report(cluster, load.history.ops, hits)
    if options.keep or findings and not options.sabotage:
        load.history.save(lab.folder / "history.jsonl")
    return findings


if __name__ == "__main__":
    sys.exit(conduct(parse_options(), examine, {Broken.LOST, Broken.STRAY_KEY}))
