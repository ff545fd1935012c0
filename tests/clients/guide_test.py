import contextlib
import logging
import sys
import threading
from pathlib import Path

import redis

from broker import BrokerTestCase

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "examples"))
import reliable_worker  # noqa: E402


class GuideTest(BrokerTestCase):
    def test_the_guide_shows_the_workers_that_are_tested(self):
        guide = (ROOT / "docs/guide.md").read_text()
        for name, start in [("reliable_worker.py", "def work"), ("reliable_worker.mjs", "export")]:
            source = (ROOT / "examples" / name).read_text()
            self.assertIn(source[source.index(start):], guide)

    def test_the_worker_retries_and_dead_letters(self):
        attempts = []

        def handle(fields):
            attempts.append(job := fields[b"job"])
            if job == b"poison" or (job == b"flaky" and attempts.count(job) < 3):
                raise ValueError(job)

        def run():
            with contextlib.suppress(redis.ConnectionError):
                reliable_worker.work(redis.Redis(port=self.port), "one", handle)

        client = redis.Redis(port=self.port)
        for job in ["poison", "flaky", "fine"]:
            client.xadd("jobs", {"job": job})
        with self.assertLogs(level=logging.ERROR):
            threading.Thread(target=run, daemon=True).start()
            [(_, [(_, letter)])] = client.xread({"jobs:dead": 0}, block=120_000)

        self.assertEqual((letter[b"job"], letter[b"_q.deliveries"]), (b"poison", b"5"))
        self.assertEqual(sorted(attempts), [b"fine"] + [b"flaky"] * 3 + [b"poison"] * 5)
        self.assertEqual(client.xlen("jobs"), 0)
