"""Workers start, and drain their queues, while their producers are refused for want of memory."""

import gc
import subprocess
import sys

import redis
import rq
from celery import Celery

from fleet import JOBS, FleetTestCase
from sidekiq_test import APPLICATION


class ShortageTest(FleetTestCase):
    def setUp(self):
        super().setUp()
        self.client = self.enterContext(redis.Redis.from_url(self.url))

    def run_out_of_memory(self):
        self.client.config_set("maxmemory", 1)

    def assert_refusals(self, count):
        self.assertEqual(self.client.info("stats")["shortage_refusals"], count)

    def test_rq(self):
        queue = rq.Queue(connection=self.client)
        jobs = [queue.enqueue("workers.jobs.square", number, False) for number in JOBS]
        queue.enqueue("workers.jobs.square", len(JOBS), False, depends_on=jobs[-1])
        queue.enqueue("workers.jobs.missing", retry=rq.Retry(max=1))
        self.run_out_of_memory()
        self.assertRaisesRegex(redis.ResponseError, "OOM", queue.enqueue, "workers.jobs.square", 0, False)

        self.start_worker(sys.executable, "-m", "rq.cli", "worker", "--url", self.url)
        self.until(lambda: (queue.finished_job_registry.count, queue.failed_job_registry.count) == (len(JOBS) + 1, 1))
        self.assertEqual([job.return_value() for job in jobs], [number ** 2 for number in JOBS])
        self.assert_refusals(1)

    def test_celery(self):
        app = self.enterContext(Celery(broker=self.url, backend=self.url))
        self.addCleanup(gc.collect)
        results = [app.send_task("square", (number, False)) for number in JOBS]
        self.run_out_of_memory()
        self.assertRaisesRegex(Exception, "maxmemory", app.send_task, "square", (0, False), retry=False)

        self.start_worker(sys.executable, "-m", "celery", "--app", "workers.celery_app", "worker", "--pool", "solo")
        self.until(lambda: all(result.ready() for result in results))
        self.assertEqual([result.get() for result in results], [number ** 2 for number in JOBS])
        # A task is acknowledged after its result is stored.
        self.until(lambda: self.client.hlen("unacked") == 0)

    def test_sidekiq(self):
        def ruby(code):
            command = ["ruby", "-r", APPLICATION, "-e", code]
            return subprocess.run(command, env=self.environment, text=True, capture_output=True).stderr

        ruby(f"""{len(JOBS)}.times {{ |number| Square.perform_async(number, false) }}
                 Square.perform_in(0.5, {len(JOBS)}, false)
                 Square.perform_async""")
        self.run_out_of_memory()
        self.assertIn("OOM", ruby("Square.perform_async(0, false)"))

        self.start_worker("sidekiq", "--require", APPLICATION, "--concurrency", "2")
        self.until(lambda: len(self.started()) > len(JOBS) and self.client.zcard("retry") == 1)
        self.assertEqual(self.client.scard("processes"), 1)
        self.assert_refusals(1)
