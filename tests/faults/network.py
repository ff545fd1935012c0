"""Namespaces of the run's own, and a network in them that can be cut."""

import os
import shutil
import subprocess
import sys

SKIPPED = 77
# When the first process of a pid namespace ends, the kernel ends all the others, and the network goes with them.
UNSHARE = ["unshare", "--map-root-user", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
OUTSIDE = "FAULTS_OUTER_NETWORK"
TRIAL = "mount -t tmpfs run /run && ip netns add trial && ip link add type veth && nft add table ip trial"


def isolate():
    """Runs this program again in new namespaces, and returns only there."""
    network = os.readlink("/proc/self/ns/net")
    if os.environ.get(OUTSIDE, network) != network:
        return
    environment = {name: value for name, value in os.environ.items()
                   if not name.lower().endswith("_proxy") and not name.startswith(("ETCD_", "MILLRACE_"))}
    environment |= {OUTSIDE: network, "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin"}
    for program in "unshare", "nsenter", "ip", "nft", "etcd":
        if not shutil.which(program, path=environment["PATH"]):
            sys.exit(f"{program} is not on the path. `./dev faults` installs what is needed.")
    trial = subprocess.run([*UNSHARE, "sh", "-c", TRIAL], env=environment, capture_output=True, text=True)
    if trial.returncode != 0:
        print(f"Skipped, since this system does not allow network namespaces with a firewall: {trial.stderr.strip()}")
        sys.exit(SKIPPED)
    os.execvpe(UNSHARE[0], [*UNSHARE, sys.executable, *sys.argv], environment)


def feed(command, text):
    subprocess.run(command, input=text, text=True, check=True)


class Host:
    """A network namespace with one address."""

    def __init__(self, name, ip):
        self.name, self.ip = name, ip
        self.launcher = ["nsenter", f"--net=/run/netns/{name}"]


class Network:
    """A star. This process is its hub, and forwards what hosts send each other. So no cut affects the clients."""

    def __init__(self):
        self.size = 0
        subprocess.run(["mount", "-t", "tmpfs", "run", "/run"], check=True)
        with open("/proc/sys/net/ipv4/ip_forward", "w") as setting:
            setting.write("1")
        feed(["nft", "-f", "-"], "add table ip lab\nadd chain ip lab cuts { type filter hook forward priority 0; }\n")

    def add_host(self, name):
        self.size += 1
        host, hub = Host(name, f"10.0.{self.size}.2"), f"10.0.{self.size}.1"
        feed(["ip", "-batch", "-"], f"""netns add {name}
            link add name to-{name} type veth peer name uplink netns {name}
            address add {hub}/24 dev to-{name}
            link set to-{name} up\n""")
        feed([*host.launcher, "ip", "-batch", "-"], f"""address add {host.ip}/24 dev uplink
            link set lo up
            link set uplink up
            route add default via {hub}\n""")
        return host

    def drop(self, senders, receivers):
        """Silently loses all packets in one direction. Both are lists of things that have a `host`."""
        sources, targets = (", ".join(each.host.ip for each in side) for side in (senders, receivers))
        feed(["nft", "-f", "-"], f"add rule ip lab cuts ip saddr {{ {sources} }} ip daddr {{ {targets} }} drop\n")

    def cut(self, some, others):
        self.drop(some, others)
        self.drop(others, some)

    def heal(self):
        feed(["nft", "-f", "-"], "flush chain ip lab cuts\n")
