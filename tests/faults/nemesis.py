"""The faults. Each begins with a whole group, and the lab is healed after it. None loses more than one data folder."""

import random
import time
from dataclasses import dataclass

from lab import kill, wait_for

FAULTS = {}
LONGER_THAN_A_LEASE = 5


def fault(weight, is_planned=False):
    """Registers one. Its weight is how often it comes in each round."""
    def register(function):
        function.weight, function.is_planned = weight, is_planned
        FAULTS[function.__name__.replace("_", "-")] = function
        return function
    return register


@dataclass
class Episode:
    name: str
    is_planned: bool
    struck: float  # When the first blow had landed.
    end: float  # When the group was whole again.


class Scene:
    """What a fault has to work with."""

    def __init__(self, group, history, seed):
        self.group, self.history, self.random = group, history, random.Random(seed)
        self.lab, self.network, self.etcd = group.lab, group.lab.network, group.lab.etcd
        self.leader = group.wait_until_whole()
        self.followers = self.random.sample(group.others(self.leader), 2)
        self.follower = self.followers[0]
        self.struck = None

    def linger(self, most, least=0):
        """Lets a random time pass. The first call marks the moment from which the outage is timed."""
        self.struck = self.struck or time.monotonic()
        time.sleep(self.random.uniform(least, most))

    def expect_writes(self):
        """The group must take writes as things are now, with nothing healed."""
        self.linger(0)
        now = time.monotonic()
        wait_for("a write to be acknowledged", lambda: self.lab.expect_alive() or self.history.has_write_since(now))
        self.linger(0.2)

    def leave_behind(self, node):
        """Kills a follower, and lets the others acknowledge writes that it lacks."""
        kill(node)
        self.linger(0)
        wait_for(f"{node.name} to leave the in-sync set", lambda: node not in self.group.in_sync())
        self.expect_writes()

    def await_successor(self):
        self.linger(0)
        wait_for("another leader", lambda: self.group.leader() is not self.leader)
        return self.group.leader()

    def play(self, name, act):
        act(self)
        self.linger(0)
        self.lab.heal()
        wait_for("etcd to have a leader", self.etcd.find_leader)
        self.group.wait_until_whole()
        self.expect_writes()
        return Episode(name, getattr(act, "is_planned", False), self.struck, time.monotonic())


def schedule(names, seed):
    """Endless shuffled rounds, so that no kind of fault is left out by chance."""
    shuffler = random.Random(seed)
    deck = [name for name in names for _ in range(FAULTS[name].weight)]
    while True:
        yield from shuffler.sample(deck, len(deck))


@fault(10)
def kill_leader(scene):
    kill(scene.leader)
    scene.expect_writes()


@fault(3)
def restart_leader_at_once(scene):
    kill(scene.leader)


@fault(2)
def kill_leader_with_a_tail(scene):
    """It has logged batches that no follower has, and must drop them when it is back."""
    scene.network.drop([scene.leader], scene.followers)
    scene.linger(0.4, 0.1)
    kill(scene.leader)
    scene.network.heal()
    scene.expect_writes()


@fault(2)
def kill_leader_with_uneven_followers(scene):
    scene.network.drop([scene.leader], [scene.follower])
    scene.linger(0.4, 0.1)
    kill(scene.leader)
    scene.network.heal()
    scene.expect_writes()


@fault(1)
def kill_follower(scene):
    kill(scene.follower)
    scene.expect_writes()
    scene.linger(2)


@fault(2)
def kill_all(scene):
    kill(*scene.group.nodes)
    scene.linger(0)
    for node in scene.random.sample(scene.group.nodes, 2):
        node.start()
    scene.linger(0.5)


@fault(2)
def pause_leader(scene):
    scene.leader.pause()
    scene.expect_writes()


@fault(1)
def pause_leader_briefly(scene):
    """It wakes while the others may be deciding to replace it."""
    scene.leader.pause()
    scene.linger(3.5, 1)


@fault(1)
def pause_follower(scene):
    scene.follower.pause()
    scene.expect_writes()


@fault(2)
def isolate_leader(scene):
    scene.network.cut([scene.leader], scene.followers + scene.etcd.members)
    scene.expect_writes()


@fault(1)
def cut_leader_from_followers(scene):
    scene.network.cut([scene.leader], scene.followers)
    scene.expect_writes()


@fault(1)
def cut_leader_one_way(scene):
    sides = [[scene.leader], scene.followers + scene.random.choice([[], scene.etcd.members])]
    scene.network.drop(*scene.random.sample(sides, 2))
    scene.expect_writes()


@fault(1)
def cut_follower_one_way(scene):
    scene.network.drop(*scene.random.sample([[scene.leader], [scene.follower]], 2))
    scene.expect_writes()


@fault(1)
def cut_leader_from_etcd(scene):
    scene.network.cut([scene.leader], scene.etcd.members)
    scene.linger(LONGER_THAN_A_LEASE, LONGER_THAN_A_LEASE)
    scene.expect_writes()


@fault(1)
def lose_etcd(scene):
    """Its quorum, or all of it."""
    kill(*scene.random.sample(scene.etcd.members, scene.random.choice([2, 3])))
    scene.linger(LONGER_THAN_A_LEASE, LONGER_THAN_A_LEASE)
    scene.expect_writes()


@fault(1)
def lose_etcd_member_and_leader(scene):
    kill(scene.random.choice([wait_for("etcd's leader", scene.etcd.find_leader), *scene.etcd.members]))
    scene.expect_writes()
    kill(scene.leader)
    scene.expect_writes()


@fault(1)
def kill_leader_while_etcd_hangs(scene):
    """Claims are sent, and land late."""
    for member in scene.etcd.members:
        member.pause()
    kill(scene.leader)
    scene.linger(2, 0.5)


@fault(2)
def wipe_leader(scene):
    """It comes back empty on the same address, perhaps before the others have replaced it."""
    kill(scene.leader)
    scene.linger(0)
    scene.leader.wipe()
    scene.linger(0.3)


@fault(1)
def wipe_follower_and_kill_leader(scene):
    scene.follower.wipe()
    scene.follower.start()
    scene.linger(0.5)
    kill(scene.leader)
    scene.expect_writes()


@fault(3)
def kill_leader_and_successor(scene):
    kill(scene.leader)
    successor = scene.await_successor()
    scene.linger(scene.random.choice([0, 0.3]))
    kill(successor)
    scene.leader.start()
    scene.linger(0.5)


@fault(1)
def kill_leader_and_isolate_successor(scene):
    kill(scene.leader)
    successor = scene.await_successor()
    scene.network.cut([successor], scene.group.others(successor) + scene.etcd.members)
    scene.leader.start()
    scene.expect_writes()


@fault(1)
def kill_leader_while_follower_catches_up(scene):
    scene.leave_behind(scene.follower)
    scene.follower.start()
    scene.linger(0.3)
    kill(scene.leader)
    scene.expect_writes()


@fault(1)
def leave_only_stale_nodes(scene):
    """One node lags and one is empty. They must wait for the third, which alone has every write."""
    scene.leave_behind(scene.follower)
    kill(*scene.group.nodes)
    scene.leader.wipe()
    scene.leader.start()
    scene.follower.start()
    scene.linger(3, 2)


@fault(3, is_planned=True)
def hand_over(scene):
    with scene.leader.connect(5) as connection:
        connection.call("FAILOVER")
    scene.await_successor()
    scene.expect_writes()


@fault(2, is_planned=True)
def terminate_leader(scene):
    scene.leader.terminate()
    scene.linger(0)
    scene.leader.await_exit()
    scene.expect_writes()


def promote_a_stale_node(scene):
    """Sabotage: `leave_only_stale_nodes`, but with the lagging node put in the in-sync set behind the group's back."""
    member = next(member for member in scene.group.state()["in_sync"] if scene.group.node_of(member) is scene.follower)
    scene.leave_behind(scene.follower)
    kill(*scene.group.nodes)
    state = scene.group.state()
    scene.etcd.write(scene.group.prefix + "state", state | {"in_sync": sorted([*state["in_sync"], member])})
    scene.leader.wipe()
    scene.leader.start()
    scene.follower.start()
    scene.expect_writes()
