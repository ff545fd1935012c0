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
        self.configure("add table ip lab")
        for chain in "cuts", "holds":
            self.configure(f"add chain ip lab {chain} {{ type filter hook forward priority 0; }}")

    @staticmethod
    def configure(command):
        feed(["nft", "-f", "-"], command + "\n")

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

    def drop(self, senders, receivers, chain="cuts", condition=""):
        """Silently loses all packets in one direction. Both are lists of things that have a `host`."""
        sources, targets = (", ".join(each.host.ip for each in side) for side in (senders, receivers))
        self.configure(f"add rule ip lab {chain} ip saddr {{ {sources} }} ip daddr {{ {targets} }} {condition} drop")

    def hold(self, senders, receivers, after_bytes=0):
        """The same once so much has passed, and until `release`, which leaves other cuts as they are."""
        self.drop(senders, receivers, "holds", f"quota over {after_bytes} bytes" if after_bytes else "")

    def release(self):
        self.configure("flush chain ip lab holds")

    def cut(self, some, others):
        self.drop(some, others)
        self.drop(others, some)

    def heal(self):
        self.release()
        self.configure("flush chain ip lab cuts")
