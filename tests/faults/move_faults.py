"""Faults in the middle of a move. Each is a blow that falls at a step, which is held open for it."""

import random
import re
import time
from dataclasses import dataclass

from lab import Stuck, kill, wait_for
from shards import PREFIX, Cargo, tag_in

ENDED = "too late"


@dataclass
class Step:
    words: str  # With which the source's log tells of its start.
    # The source sends at most 8 MiB that the target has not committed, and pauses only when that is under 1 MiB. So
    # if the network stops carrying the move, the size of the cargo decides the step at which it sticks.
    kilobytes: int = 64
    carried_kilobytes: int | None = None
    key_count: int = 100


STEPS = {"link": Step("Moving slots", carried_kilobytes=0),
         "snapshot": Step("sends the snapshot", 11 * 1024, 512),
         "log": Step("sends the log", 3 * 1024, 512),
         "pause": Step("holds requests", 256, 64),
         "owner": Step("changes the owner"),
         "deletion": Step("deletes its keys", key_count=40000)}
STEP_BY_WORDS = {step.words: name for name, step in STEPS.items()} | dict.fromkeys(
    ["have left", " stay", "is rolled back"], ENDED)


class MoveScene:
    """One run of `rebalance` or `drain`, whose first move gets the blow."""

    def __init__(self, cluster, words, seed):
        self.cluster, self.random = cluster, random.Random(seed)
        self.lab, self.network, self.etcd = cluster.lab, cluster.lab.network, cluster.lab.etcd
        self.words = [*words, "--slots-per-move", "4096", "--attempts", "8"]
        self.source_group, self.target_group, self.slots = cluster.first_move_of(*self.words)
        self.source, self.target = self.source_group.wait_until_whole(), self.target_group.wait_until_whole()
        self.command, self.cargo, self.log_start = None, None, 0
        self.must_run_again = self.is_etcd_paused = False
        self.hit = None

    def source_log(self):
        with open(self.source.log, errors="replace") as log:
            log.seek(self.log_start)
            return log.read()

    def steps_begun(self):
        """Those of the first move."""
        steps = [STEP_BY_WORDS[words] for words in re.findall("|".join(STEP_BY_WORDS), self.source_log())]
        steps = steps[steps.index("link"):] if "link" in steps else []
        return steps[:steps.index(ENDED) + 1] if ENDED in steps else steps

    def await_step(self, name):
        wait_for(f"the step {name}", lambda: {name, ENDED} & set(self.steps_begun()), rest=0.001)

    def reach(self, name):
        step = STEPS[name]
        self.cargo = Cargo(tag_in(self.slots, "cargo"), step.kilobytes, step.key_count)
        wait_for("the cargo's slot to be served", lambda: self.is_served(self.source))
        self.cargo.load(self.source)
        if step.carried_kilobytes is not None:
            self.network.hold([self.source], [self.target], step.carried_kilobytes * 1024)
        if name == "owner":
            self.target.pause()
        self.log_start = self.source.log.stat().st_size
        self.command = self.cluster.launch(*self.words)
        if name == "owner":
            self.await_step("link")
            self.hold_change_of_owner()
            self.target.start()
        self.await_step(name)
        if name == "deletion":
            self.source.pause()

    def hold_change_of_owner(self):
        """It lands late, or not at all, or else the source does not hear that it has."""
        if self.random.random() < 1 / 3:
            time.sleep(0.1)  # For the target's member to send it the move.
            self.is_etcd_paused = True
            for member in self.etcd.members:
                member.pause()
        else:
            self.network.hold(*self.random.sample([[self.source], self.etcd.members], 2))

    def is_served(self, node):
        with node.connect() as connection:
            return connection.call("EXISTS", self.cargo.list) is not None

    def go_on(self, has_ended_it=lambda: False):
        """Notes at which step the blow has landed, and holds the move no longer."""
        steps = self.steps_begun()
        self.hit = steps[-2] if steps[-1] == ENDED and has_ended_it() else steps[-1]
        time.sleep(self.random.uniform(0, 0.2))
        self.network.release()
        for process in self.lab.processes():
            if process.child:
                process.start()

    def await_successor(self, group, leader):
        wait_for(f"another leader of {group.name}", lambda: group.leader() is not leader)
        time.sleep(self.random.uniform(0, 0.5))

    def play(self, blow, step):
        """Gives the broken rules."""
        self.reach(step)
        blow(self)
        self.lab.heal()
        wait_for("etcd to have a leader", self.etcd.find_leader)
        if self.must_run_again:
            wait_for("the move to end by itself", lambda: not self.cluster.map()["move"])
            self.command.wait()
            self.command = self.cluster.launch(*self.words)
        self.cluster.finish(self.command)
        self.cluster.wait_until_whole()
        owner = self.cluster.owner_of(self.cargo.tag).leader()
        wait_for("the cargo to be served", lambda: self.is_served(owner))
        try:
            return self.cargo.unload(owner)
        except OSError as error:
            raise Stuck(f"the cargo could not be read: {error}") from error


def kill_source(scene):
    kill(scene.source)
    scene.go_on()
    scene.await_successor(scene.source_group, scene.source)


def kill_target(scene):
    kill(scene.target)
    scene.go_on(lambda: "the link to the target has broken" in scene.source_log())
    scene.await_successor(scene.target_group, scene.target)


def kill_command(scene):
    scene.command.kill()
    scene.must_run_again = True
    scene.go_on()


def cut_link(scene):
    scene.network.cut(scene.source_group.nodes, scene.target_group.nodes)
    scene.go_on()
    time.sleep(scene.random.uniform(1, 2))


def isolate_a_leader(scene):
    """Its clients still reach it, and so does the other leader, half of the time."""
    sides = [(scene.source_group, scene.source), (scene.target_group, scene.target)]
    (group, leader), (_, other) = scene.random.sample(sides, 2)
    scene.network.cut([leader], group.others(leader) + scene.etcd.members + scene.random.choice([[], [other]]))
    scene.go_on()
    scene.await_successor(group, leader)


def lose_etcd(scene):
    kill(*scene.etcd.members)
    scene.go_on()
    time.sleep(scene.random.uniform(1, 3))


def cancel(scene):
    """If etcd is paused, the order races with the change of owner."""
    scene.command.kill()
    scene.must_run_again = True
    order = scene.cluster.launch("cancel")
    wait_for("the order", lambda: order.poll() is not None or scene.is_etcd_paused)
    scene.go_on(lambda: "is rolled back" in scene.cluster.log.read_text().rpartition("$ cancel")[2])
    scene.cluster.finish(order)


BLOWS = {blow.__name__.replace("_", "-"): blow
         for blow in (kill_source, kill_target, kill_command, cut_link, isolate_a_leader, lose_etcd, cancel)}
FAULTS = {f"{name}@{step}": (blow, step) for name, blow in BLOWS.items() for step in STEPS}


def change_the_owner_early(scene):
    """Sabotage: the map gives the slots to the target while that has only a part of them."""
    scene.command.kill()
    scene.must_run_again = True
    stored = scene.cluster.map()
    groups, move = scene.cluster.owned(), stored["move"]
    groups[move["from"]] -= scene.slots
    groups[move["to"]] |= scene.slots
    spelled = {name: ",".join(map(str, slots)) for name, slots in groups.items()}
    scene.etcd.write(PREFIX + "slots", stored | {"version": stored["version"] + 1, "groups": spelled, "move": None})
    scene.go_on()
