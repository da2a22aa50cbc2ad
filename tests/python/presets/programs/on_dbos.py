import os
import time

from dbos import DBOS, SetWorkflowID

DBOS(config={"name": "shop", "system_database_url": os.environ["DATABASE_URL"]})


@DBOS.workflow()
def step(name):
    if name == "broken":
        raise ValueError("declined")
    if name == "killed":
        time.sleep(600)


DBOS.listen_queues([])
DBOS.launch()
unserved = DBOS.register_queue("unserved")
for name in ("waiting", "removed"):
    with SetWorkflowID(name):
        unserved.enqueue(step, name)
DBOS.cancel_workflow("removed")
for name in ("fine", "broken", "killed"):
    with SetWorkflowID(name):
        DBOS.start_workflow(step, name)
time.sleep(600)
