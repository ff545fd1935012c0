import contextlib
import logging
from typing import Any, Callable

from redis import Redis, ResponseError


def work(redis: "Redis[Any]", name: str, handle: Callable[[dict[bytes, bytes]], None]) -> None:
    with contextlib.suppress(ResponseError):  # The group may exist already.
        redis.xgroup_create("jobs", "workers", "0", mkstream=True)
    redis.execute_command("QPOLICY jobs workers LEASE 30000 BACKOFF 100 60000 MAXDELIVERIES 5 DEAD jobs:dead")
    redis.execute_command("QLIMIT jobs MAXLEN 1000000 DELACKED")
    while True:
        [(_, [(job_id, fields)])] = redis.xreadgroup("workers", name, {"jobs": ">"}, count=1, block=0)
        try:
            handle(fields)
            redis.execute_command("XACK jobs workers", job_id)
        except Exception:
            logging.exception("job %s failed", job_id)
            redis.execute_command("XNACK jobs workers FAIL IDS 1", job_id)
