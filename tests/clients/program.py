"""For tests that start the program themselves, each with its own flags, and read its log."""

import os
import re
import subprocess
import tempfile
import time
import unittest
from pathlib import Path


def receive(connection):
    """All that comes before the connection ends."""
    return b"".join(iter(lambda: connection.recv(1 << 20), b""))


class ProgramTestCase(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="millrace-test-")))

    def launch(self, *flags, **variables):
        """Starts a broker in the test's folder, with data and a log of its own."""
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        self.log_file = scratch / "stderr"
        with self.log_file.open("w") as log:
            command = [os.environ["MILLRACE"], "--dir", scratch / "data", "--http-port=off", *flags]
            self.broker = subprocess.Popen(command, stderr=log, cwd=self.folder, env=os.environ | variables)
        self.addCleanup(self.broker.wait)
        self.addCleanup(self.broker.kill)

    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def await_log(self, pattern):
        deadline = time.monotonic() + 60
        while True:
            has_ended = self.broker.poll() is not None or time.monotonic() > deadline
            if found := re.search(pattern, self.log()):
                return found
            self.assertFalse(has_ended, self.log())
            time.sleep(0.002)
