"""A cluster in the lab, as its operator and etcd see it."""

import binascii
import itertools
import re
import subprocess

from checker import Broken
from lab import PATIENCE, Stuck, wait_for
from wire import PASSWORD

SLOTS = 16384
NAME = "lab"
PREFIX = f"/millrace/clusters/{NAME}/"


def slot_of(tag):
    return binascii.crc_hqx(tag.encode(), 0) % SLOTS


def tag_in(slots, stem):
    return next(tag for tag in (f"{stem}-{number}" for number in itertools.count()) if slot_of(tag) in slots)


def parse_slots(text):
    ranges = (part.split("-") for part in text.split(",") if part)
    return {slot for ends in ranges for slot in range(int(ends[0]), int(ends[-1]) + 1)}


class Cluster:
    def __init__(self, lab):
        self.lab, self.groups = lab, {}
        self.log = lab.folder / "commands.log"
        lab.flags = ["--cluster", NAME, "--loglevel", "debug", *lab.flags]

    def add_groups(self, *names):
        self.groups |= {name: self.lab.add_group(name) for name in names}
        self.lab.heal()
        self.wait_until_whole()

    def wait_until_whole(self):
        for group in self.groups.values():
            group.wait_until_whole()

    def command_line(self, words):
        return [self.lab.program, "cluster", *words, "--cluster", NAME, "--etcd", self.lab.etcd.urls,
                "--requirepass", PASSWORD]

    def launch(self, *words):
        with open(self.log, "a") as log:
            print("$", *words, file=log, flush=True)
            return subprocess.Popen(self.command_line(words), stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def finish(self, command):
        wait_for("the command to end", lambda: self.lab.expect_alive() or command.poll() is not None)
        if command.returncode != 0:
            raise Stuck(f"a command ended with status {command.returncode}: {self.log.read_text().splitlines()[-1]}")

    def run(self, *words):
        self.finish(self.launch(*words))

    def first_move_of(self, *words):
        """Its source, its target and its slots."""
        plan = subprocess.run(self.command_line([*words, "--dry-run"]), capture_output=True, text=True)
        if not (move := re.search(r"Would move slots ([\d,-]*\d)\S* (?:\(.*\) )?from (\S+) to (\S+)", plan.stdout)):
            raise Stuck(f"no move is planned: {plan.stdout}{plan.stderr}")
        return self.groups[move[2]], self.groups[move[3]], parse_slots(move[1])

    def map(self):
        return wait_for("the map", lambda: self.lab.etcd.read(PREFIX).get("slots"))

    def owned(self):
        """Each group's slots, by its name."""
        spelled = self.map()["groups"]
        return {name: parse_slots(spelled.get(name, "")) for name in self.groups}

    def owner_of(self, tag):
        return next(self.groups[name] for name, slots in self.owned().items() if slot_of(tag) in slots)

    def find_stray_keys(self):
        """DBSIZE counts even those that a node does not show."""
        for name, slots in self.owned().items():
            for node in self.groups[name].holders():
                with node.connect(PATIENCE) as connection:
                    size, keys = connection.call("DBSIZE"), connection.call("KEYS", "*")
                if stray := size - sum(slot_of(key[1:key.index("}")]) in slots for key in keys):
                    yield Broken.STRAY_KEY, f"{node.name} has {stray}"


class Cargo:
    """Data that nobody touches, in slots that are about to move. It decides how long each step takes."""

    piece, batch = 16384, 2000

    def __init__(self, tag, kilobytes, key_count):
        self.tag = tag
        self.values = [str(number).ljust(self.piece) for number in range(kilobytes * 1024 // self.piece)]
        self.list, self.keys = f"{{{tag}}}", [f"{{{tag}}}{number}" for number in range(key_count)]

    def batches(self):
        return (self.keys[start:start + self.batch] for start in range(0, len(self.keys), self.batch))

    def load(self, node):
        with node.connect(PATIENCE) as connection:
            if self.values:
                connection.call("RPUSH", self.list, *self.values)
            for keys in self.batches():
                connection.call("MSET", *(word for key in keys for word in (key, 1)))

    def unload(self, node):
        """Deletes it, and gives the broken rules."""
        with node.connect(PATIENCE) as connection:
            values = connection.call("LPOP", self.list, len(self.values) + 1) or []
            key_count = sum(connection.call("DEL", *keys) for keys in self.batches())
        if values == self.values and key_count == len(self.keys):
            return []
        rule = Broken.TWICE if len(values) > len(self.values) else Broken.LOST
        return [(rule, f"{self.tag} has {len(values)} of {len(self.values)} values, and {key_count} of "
                       f"{len(self.keys)} keys")]
