"""Runs workloads, and then has the checker judge them."""

from functools import partial

from checker import REFUSALS, Broken, check_copies, check_replies
from clients import Client
from history import History
from lab import PATIENCE, Stuck, wait_for


class Load:
    """Each step of a workload gets one client for each of the routes that it may take."""

    def __init__(self, workloads, write_routes, read_routes, rate, seed):
        self.workloads, self.history = workloads, History()
        self.clients = []
        for workload in workloads:
            for steps, routes in (workload.writers, write_routes), (workload.readers, read_routes):
                for step in steps:
                    for route in routes:
                        name = f"c{len(self.clients)}"
                        self.clients.append(Client(name, route, partial(step, workload), rate, self.history, seed))

    def start(self, leader_of):
        for workload in self.workloads:
            with leader_of(workload).connect(PATIENCE) as connection:
                workload.prepare(connection)
        for client in self.clients:
            client.start()

    def stop(self):
        for client in self.clients:
            client.stopping.set()
        for client in self.clients:
            client.join()
        if not all(client.has_finished for client in self.clients):
            raise RuntimeError("a client failed, so the history is not whole")

    def judge(self, nodes_of, refusals=REFUSALS):
        """`nodes_of(workload)` gives those that must hold its data, the leader first."""
        ops = self.history.by_key()
        for workload in self.workloads:
            yield from check_replies(ops[workload.tag], workload.kinds, refusals)
            try:
                copies = read_copies(workload, nodes_of(workload))
            except Stuck as error:
                yield Broken.STUCK, error
                return
            yield from workload.check(ops[workload.tag], **next(iter(copies.values())))
            yield from check_copies(copies)


def read_copies(workload, nodes):
    def on(node, ask):
        with node.connect(PATIENCE) as connection:
            return ask(connection)

    def is_level():
        return len({node.replication()["master_repl_offset"] for node in nodes}) == 1

    wait_for(f"{workload.tag} to come to rest", lambda: on(nodes[0], workload.is_at_rest))
    wait_for("the followers to have the whole log", is_level)
    return {node.name: wait_for(f"{node.name}'s data", partial(on, node, workload.read)) for node in nodes}
