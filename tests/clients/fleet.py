"""Runs a framework's worker processes on the jobs under workers/, and crashes the broker beneath them.

Sidekiq, Celery and RQ take a job with a blocking pop. If the reply to that is lost in a crash the job is gone, whatever
the server. So the crash comes when every worker is inside a job and none is asking for one.
"""

import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from broker import BrokerTestCase

JOBS = range(20)
FIRST_HELD_JOB = 8


class FleetTestCase(BrokerTestCase):
    def setUp(self):
        super().setUp()
        self.prepare_workers(f"redis://127.0.0.1:{self.port}/2")

    def prepare_workers(self, url):
        self.url = url
        self.scratch = Path(self.enterContext(TemporaryDirectory(prefix="millrace-test-")))
        self.journal = self.scratch / "journal"
        self.journal.touch()
        (self.scratch / "hold").touch()
        self.log = self.enterContext(open(self.scratch / "log", "w"))
        self.environment = os.environ | {"REDIS_URL": self.url, "SCRATCH": str(self.scratch)}

    def start_worker(self, *command):
        worker = subprocess.Popen(command, env=self.environment, stdout=self.log, stderr=self.log)
        self.addCleanup(worker.wait)
        self.addCleanup(worker.kill)

    def until(self, condition):
        """Polls until `condition` holds. The deadline only keeps a failure from hanging."""
        deadline = time.monotonic() + 120
        while not condition():
            if time.monotonic() > deadline:
                self.fail(f"Jobs started: {self.started()}. The workers' output:\n{Path(self.log.name).read_text()}")
            time.sleep(0.02)

    def started(self):
        return sorted(map(int, self.journal.read_text().split()))

    def crash(self):
        self.kill_broker()
        self.start_broker()

    def crash_mid_run(self, slots):
        """Waits until each of the workers' `slots` is in a held job, crashes the broker, and lets the jobs go on."""
        self.until(lambda: self.started() == list(range(FIRST_HELD_JOB + slots)))
        self.crash()
        (self.scratch / "hold").unlink()
