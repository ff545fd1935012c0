"""Starts the program that $MILLRACE names, on a free port and a temporary data folder."""

import os
import re
import subprocess
import tempfile
import unittest


class BrokerTestCase(unittest.TestCase):
    flags = []

    def setUp(self):
        self.folder = self.enterContext(tempfile.TemporaryDirectory(prefix="millrace-test-"))
        self.port = 0
        self.start_broker()
        self.addCleanup(self.kill_broker)

    def start_broker(self):
        command = [os.environ["MILLRACE"], "--port", str(self.port), "--http-port", "0", "--dir", self.folder,
                   *self.flags]
        self.broker = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        log = ""
        for line in self.broker.stderr:
            log += line
            if ready := re.search(r"Ready to accept connections on 127.0.0.1:(\d+)", line):
                self.port = int(ready[1])
                return
        self.fail(log)

    def kill_broker(self):
        self.broker.kill()
        self.broker.communicate()
