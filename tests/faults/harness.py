"""What the fault tests of a group and of a cluster share: their options, their folder and their verdict."""

import argparse
import os
import random
import shlex
import shutil
import tempfile
from pathlib import Path

from checker import Broken
from lab import Lab, Stuck
from network import isolate
from report import print_findings


def positive(text):
    if int(text) <= 0:
        raise ValueError(text)
    return int(text)


def parse_with_usual_options(parser, length, faults, rate):
    """`length` is the parser's group of options that choose the faults."""
    def fault_names(text):
        if unknown := set(text.split(",")) - set(faults):
            raise argparse.ArgumentTypeError(f"no such fault: {', '.join(sorted(unknown))}")
        return text.split(",")

    length.add_argument("--faults", type=fault_names, metavar="NAME,...", help="play just these, in this order")
    length.add_argument("--sabotage", action="store_true", help="break a safety rule, and pass only if that is seen")
    parser.add_argument("--millrace", required=True, type=lambda path: Path(path).resolve(), help="the program")
    parser.add_argument("--repeat", type=positive, default=1, help="how often to play the list of faults")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--rate", type=positive, default=rate, help=f"steps a second of each client (default: {rate})")
    parser.add_argument("--flags", type=shlex.split, default=[], help="more flags for the nodes, as one argument")
    parser.add_argument("--dir", help="where to make the run's folder (default: the temporary folder)")
    parser.add_argument("--keep", action="store_true", help="keep that folder after a run that passes, too")
    options = parser.parse_args()
    if not os.access(options.millrace, os.X_OK):
        parser.error(f"{options.millrace} is not a program")
    return options


def conduct(options, examine, sabotaged_rules):
    """`examine(lab, options)` gives the broken rules. Gives the exit status."""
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
        missed = sabotaged_rules - {rule for rule, _ in findings}
        has_passed = not missed
        print("The checker saw the sabotage." if has_passed else f"FAILED: the checker missed that {min(missed)}.")
    else:
        has_passed = not findings
        print("Every promise was kept." if has_passed else "FAILED")
    if has_passed and not options.keep:
        shutil.rmtree(folder)
    else:
        print(f"The logs, the data and the history are in {folder}")
    return 0 if has_passed else 1
