"""Runs `millrace group try` or `cluster try` on free ports, with the program in $MILLRACE and etcd on the PATH."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path


def wait_for(condition, explain=str):
    """Gives the first true result of the condition."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.01)
    return result


class Trial:
    """A context manager, entered once every node is in sync. Variables such as MILLRACE_REQUIREPASS reach the nodes."""

    subcommand = None

    def __init__(self, folder, *flags, **variables):
        self.folder = Path(folder)
        self.flags = flags
        self.environment = os.environ | variables

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        with (self.folder / "try.log").open("w") as log:
            command = [os.environ["MILLRACE"], self.subcommand, "try", "--dir", self.folder, "--port", "0",
                       *self.flags]
            self.launcher = subprocess.Popen(command, stdout=log, stderr=log, env=self.environment)
        try:
            wait_for(lambda: self.launcher.poll() is not None or "Ctrl-C" in self.output(), self.logs)
            assert self.launcher.poll() is None, self.logs()
        except BaseException:
            self.__exit__()
            raise
        self.etcd = self.roster()["etcd"]["url"]
        self.name = self.roster().get("cluster") or self.nodes()[0]["group"]
        return self

    def __exit__(self, *_):
        self.launcher.kill()  # Its children die with it.
        self.launcher.wait()
        if (self.folder / "running.json").exists():
            wait_for(lambda: not any(map(is_running, self.pids())))

    def output(self):
        return (self.folder / "try.log").read_text()

    def logs(self):
        logs = [self.folder / "try.log", *sorted(self.folder.glob("node-*.log"))]
        return "".join(f"\n--- {log.name}\n{log.read_text()}" for log in logs)

    def roster(self):
        return json.loads((self.folder / "running.json").read_text())

    def nodes(self):
        """Each has an address, port, http_port, dir and log, and a pid that is None while it is down."""
        return self.roster()["nodes"]

    def node(self, address):
        return next(node for node in self.nodes() if node["address"] == address)

    def pids(self):
        roster = self.roster()
        return [child["pid"] for child in (roster["etcd"], *roster["nodes"]) if child["pid"]]

    def command(self, *words):
        return [os.environ["MILLRACE"], self.subcommand, *words, f"--{self.subcommand}", self.name, "--etcd", self.etcd]

    def run(self, *words, **options):
        """Runs a subcommand of `millrace group` or `millrace cluster`."""
        options = {"env": self.environment, "stdin": subprocess.DEVNULL} | options
        return subprocess.run(self.command(*words), capture_output=True, text=True, timeout=60, **options)

    def status(self):
        """What `status --json` prints, or None while etcd is down."""
        return json.loads(self.run("status", "--json").stdout or "null")

    def await_status(self, condition):
        return wait_for(lambda: (status := self.status()) and condition(status) and status,
                        lambda: f"{self.status()}{self.logs()}")

    def await_health(self):
        return self.await_status(lambda status: status["health"] == "healthy")

    def kill(self, node):
        """kill -9. The launcher starts it again after --restart-seconds."""
        os.kill(node["pid"], signal.SIGKILL)
        wait_for(lambda: node["pid"] not in self.pids())


class LocalGroup(Trial):
    subcommand = "group"

    def leader(self):
        return self.node(self.await_status(lambda status: status["health"] != "down" and status["leader"])["leader"])


class LocalCluster(Trial):
    """The groups are a, b, c and so on. Those of `--spares` come last, and have no slots until `run("rebalance")`."""

    subcommand = "cluster"

    def groups(self):
        """Each group's part of the status, by its name."""
        return {group["group"]: group for group in self.await_status(bool)["groups"]}

    def leader(self, group):
        return self.node(wait_for(lambda: (found := self.groups()[group])["health"] != "down" and found["leader"],
                                  self.logs))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False
