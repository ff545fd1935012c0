import json
import os

from celery import Celery

from workers.jobs import square

app = Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
app.conf.update(json.loads(os.environ.get("CELERY_SETTINGS", "{}")))
app.task(square, name="square")
