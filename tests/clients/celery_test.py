import gc
import json
import sys

from celery import Celery

from fleet import FIRST_HELD_JOB, JOBS, FleetTestCase


class CeleryTest(FleetTestCase):
    def settings(self):
        return {"broker_url": self.url, "result_backend": self.url}

    def test_every_accepted_task_gets_its_result_across_kill_9(self):
        app = self.enterContext(Celery(config_source=self.settings()))
        self.environment["CELERY_SETTINGS"] = json.dumps(self.settings())
        # A result unsubscribes when it is collected, and would wait long for a broker that has gone.
        self.addCleanup(gc.collect)
        results = [app.send_task("square", (number, number >= FIRST_HELD_JOB)) for number in JOBS]
        # The solo pool runs a task in its event loop, so a busy worker fetches nothing ahead.
        for name in ("one", "two"):
            self.start_worker(sys.executable, "-m", "celery", "--app", "workers.celery_app", "worker", "--pool", "solo",
                              "--hostname", name, "--without-mingle", "--without-gossip")

        self.crash_mid_run(slots=2)

        results.append(app.send_task("square", (len(JOBS), False)))
        self.until(lambda: all(result.ready() for result in results))
        self.assertEqual([result.get() for result in results], [number ** 2 for number in range(len(results))])
        # A task that was not yet acknowledged may run twice.
        self.assertEqual(set(self.started()), set(range(len(results))))
