#!/usr/bin/python3
"""Puts a group of three nodes and its etcd through faults under load, and checks what its clients were told."""

import argparse
import itertools
import sys
import time

from checker import Broken
from clients import AnyNode, Discovery, Sticky
from harness import conduct, parse_with_usual_options, positive
from lab import Stuck
from load import Load
from nemesis import FAULTS, Scene, promote_a_stale_node, schedule
from report import count_failovers, print_report
from workloads import every_workload


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Faults: {' '.join(FAULTS)}")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--failovers", type=positive, default=20, help="go on until this many, not counting planned "
                        "handovers (default: 20)")
    parser.add_argument("--backlog", type=positive, default=1, help="megabytes in an idle list (default: 1)")
    return parse_with_usual_options(parser, length, FAULTS, rate=15)


def plan(options, history, episodes):
    """Gives the names and functions of the faults to play."""
    if options.sabotage:
        return [("sabotage", promote_a_stale_node)]
    if options.faults:
        names = options.faults * options.repeat
    else:
        names = itertools.takewhile(lambda _: count_failovers(history.ops, episodes)[0] < options.failovers,
                                    schedule(FAULTS, options.seed))
    return ((name, FAULTS[name]) for name in names)


def examine(lab, options):
    """Gives the broken rules."""
    group = lab.add_group("node")
    lab.heal()
    leader = group.wait_until_whole()
    load = Load(every_workload(options.backlog), [Discovery(group), Sticky(group)], [AnyNode(group)] * 2, options.rate,
                options.seed)
    load.start(lambda _: leader)
    time.sleep(1)

    episodes, findings = [], []
    try:
        for number, (name, act) in enumerate(plan(options, load.history, episodes), 1):
            scene = Scene(group, load.history, f"{options.seed} {number}")
            print(f"{time.strftime('%T')} ({time.monotonic():.2f}) {number}: {name}, with {scene.leader.name} leading",
                  flush=True)
            episodes.append(scene.play(name, act))
    except Stuck as error:
        findings.append((Broken.STUCK, error))
        lab.heal()
    load.stop()
    try:
        nodes = group.holders()
        findings += load.judge(lambda _: nodes)
        if not findings and nodes != [group.wait_until_whole(), *group.others(nodes[0])]:
            raise Stuck("the group did not stay whole after the last fault")
    except Stuck as error:
        findings.append((Broken.STUCK, error))
    print_report(lab, load.history.ops, episodes)
    if options.keep or findings and not options.sabotage:
        load.history.save(lab.folder / "history.jsonl")
    return findings


if __name__ == "__main__":
    sys.exit(conduct(parse_options(), examine, {Broken.LOST}))
