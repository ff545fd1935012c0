#!/usr/bin/python3
"""Puts a group of three nodes and its etcd through faults under load, and checks what its clients were told."""

import argparse
import itertools
import os
import random
import shlex
import shutil
import sys
import tempfile
import time
from pathlib import Path

from checker import Broken
from clients import AnyNode, Discovery, Sticky
from lab import Lab, Stuck, wait_for
from load import Load
from nemesis import FAULTS, Scene, promote_a_stale_node, schedule
from network import isolate
from report import count_failovers, print_findings, print_report
from workloads import every_workload


def fault_names(text):
    if unknown := set(text.split(",")) - set(FAULTS):
        raise argparse.ArgumentTypeError(f"no such fault: {', '.join(sorted(unknown))}")
    return text.split(",")


def positive(text):
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Faults: {' '.join(FAULTS)}")
    parser.add_argument("--millrace", required=True, type=lambda path: Path(path).resolve(), help="the program")
    length = parser.add_mutually_exclusive_group()
    length.add_argument("--failovers", type=positive, default=20, help="go on until this many, not counting planned "
                        "handovers (default: 20)")
    length.add_argument("--faults", type=fault_names, metavar="NAME,...", help="play just these, in this order")
    length.add_argument("--sabotage", action="store_true", help="break a safety rule, and pass only if that is seen")
    parser.add_argument("--repeat", type=positive, default=1, help="how often to play --faults")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--rate", type=positive, default=15, help="steps a second of each client (default: 15)")
    parser.add_argument("--backlog", type=positive, default=1, help="megabytes in an idle list (default: 1)")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for the nodes, as one argument")
    parser.add_argument("--dir", help="where to make the run's folder (default: the temporary folder)")
    parser.add_argument("--keep", action="store_true", help="keep that folder after a run that passes, too")
    options = parser.parse_args()
    if not os.access(options.millrace, os.X_OK):
        parser.error(f"{options.millrace} is not a program")
    return options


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


def holders(group):
    """The nodes that claim to have every write, the leader first. After a run that went well, that is all of them."""
    def find():
        leader = group.leader()
        return leader and leader.replication()["phase"] == "leading" and [
            leader, *(node for node in group.others(leader) if node.replication()["phase"] == "following")]
    return wait_for("a leader to read from", find)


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
        nodes = holders(group)
        findings += load.judge(lambda _: nodes)
        if not findings and nodes != [group.wait_until_whole(), *group.others(nodes[0])]:
            raise Stuck("the group did not stay whole after the last fault")
    except Stuck as error:
        findings.append((Broken.STUCK, error))
    print_report(lab, load.history.ops, episodes)
    if options.keep or findings and not options.sabotage:
        load.history.save(lab.folder / "history.jsonl")
    return findings


def main():
    options = parse_options()
    isolate()
    folder = Path(tempfile.mkdtemp(prefix="millrace-faults-", dir=options.dir)).resolve()
    print(f"Seed {options.seed}, in {folder}", flush=True)
    lab = Lab(options.millrace, folder, options.flags)
    try:
        findings = examine(lab, options)
    except Stuck as error:
        findings = [(Broken.STUCK, error)]
    finally:
        lab.close()
    print_findings(findings)
    if options.sabotage:
        has_passed = any(rule == Broken.LOST for rule, _ in findings)
        print("The checker saw the sabotage." if has_passed else "FAILED: the checker saw no lost write.")
    else:
        has_passed = not findings
        print("Every promise was kept." if has_passed else "FAILED")
    if has_passed and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The logs, the data and the history are in {folder}")
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
