"""The two servers, each a child process with its files in a folder that the caller removes."""

import re
import socket
import subprocess
import time

from resp import PATIENCE_SECONDS, Connection, error_of


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError("the server is stuck")
        time.sleep(0.01)
    return result


class Server:
    def __init__(self, program, folder):
        self.program, self.folder = program, folder
        self.log = folder / f"{type(self).__name__}.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def launch(self, arguments, ready, **options):
        """Starts the program, and gives the match of `ready` in its output."""
        with self.log.open("w") as log:
            self.process = subprocess.Popen(arguments, executable=self.program, stdout=log, stderr=log, **options)

        def started():
            if self.process.poll() is not None:
                raise ChildProcessError(f"{self.program} did not start:\n{self.log.read_text()}")
            return re.search(ready, self.log.read_text())

        return wait_for(started)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def info(self, field):
        report = self.connection.run([b"INFO\r\n"])[0].decode()
        return re.search(rf"^{field}:(\S*)", report, re.MULTILINE)[1]


class Redis(Server):
    def start(self):
        # Debian's redis-check-rdb is the server when it is run under that name. SORT ALPHA follows the locale.
        path = str(self.folder / "redis.sock")
        self.launch(["redis-server", "--port", "0", "--unixsocket", path, "--save", ""],
                    "(?i)ready to accept connections", cwd=self.folder, env={"LC_ALL": "C"})
        self.connection = Connection(socket.AF_UNIX, path)


class Millrace(Server):
    def start(self):
        ready = self.launch(["millrace", "--port", "0", "--http-port", "0", "--dir", self.folder / "data"],
                            r"Ready to accept connections on 127.0.0.1:(\d+)\n")
        self.connection = Connection(socket.AF_INET, ("127.0.0.1", int(ready[1])))

    def crash_and_restart(self):
        self.kill()
        self.connection.socket.close()
        self.start()

    def compact(self):
        # The request is refused while an automatic compaction is under way.
        wait_for(lambda: not error_of(self.connection.call("BGREWRITEAOF")))
        wait_for(lambda: self.info("aof_rewrite_in_progress") == "0")
        if self.info("aof_last_bgrewrite_status") != "ok":
            raise ChildProcessError("the compaction failed")
