"""Run one of the applications: its producer, and its workers as their library's own command starts them."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from local_servers import process_group
from workaudit.record.stores import store_at

ROOT = Path(__file__).parents[2]
WORKERS = {
    "celery": "celery -A {app} worker",
    "rq": "rq.cli worker --with-scheduler --url {broker}",
    "dramatiq": "dramatiq {app}",
    "huey": "huey.bin.huey_consumer {app}.huey",
    "arq": "arq {app}.WorkerSettings",
    "taskiq": "taskiq worker {app}:broker",
    "sqs": "{app} consume",
}


class Application(ExitStack):
    def __init__(self, library: str, broker: str, home: Path, events: str | None = None, **environment: str) -> None:
        super().__init__()
        home.mkdir(parents=True, exist_ok=True)
        self.library, self.broker, self.home, self.events = library, broker, home, events or str(home / "events")
        self._module = f"recorded_queues.on_{library}"
        # arq's own, older redis comes first for it. See the Makefile.
        path = [Path(sys.prefix, "arq")] * (library == "arq") + [ROOT / "scripts", ROOT / "src"]
        self._environment = environment | {
            "BROKER": broker,
            "EVENTS": self.events,
            "APP_HOME": str(home),
            "PYTHONPATH": os.pathsep.join(map(str, path)),
            "TMPDIR": str(home),
        }
        self._producer = self.enter_context(
            subprocess.Popen(
                [sys.executable, "-m", self._module],
                env=os.environ | self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        )
        self._workers: list[subprocess.Popen[bytes]] = []
        self._long: list[str] = []
        self.callback(self.kill_workers)

    def call(self, function: str, **arguments: Any) -> Any:
        assert self._producer.stdin
        assert self._producer.stdout
        print(json.dumps([function, arguments]), file=self._producer.stdin, flush=True)
        return json.loads(self._producer.stdout.readline())

    def publish(self, kind: str = "ok", **options: Any) -> str:
        return str(self.call("publish", kind=kind, **options))

    def start_worker(self, *options: str, **environment: str) -> None:
        words = WORKERS[self.library].format(app=self._module, broker=self.broker).split()
        command = [sys.executable, "-m", *words, *options]
        worker = process_group(command, self._environment | environment, self.home / "worker.log")
        self._workers.append(self.enter_context(worker))

    def stop_workers(self, keep: int = 0) -> None:
        """As a deploy does, the newest first. Huey takes SIGTERM to mean at once."""
        while self._workers[keep:]:
            worker = self._workers.pop()
            worker.send_signal(signal.SIGINT if self.library == "huey" else signal.SIGTERM)
            worker.wait(120)

    def kill_workers(self, keep: int = 0) -> None:
        groups = [worker.pid for worker in self._workers[keep:]]
        if self.library == "rq":
            # A work horse leads a group of its own.
            groups += [int((self.home / f"{work_id}.pid").read_text()) for work_id in self._long]
        for group in groups:
            with suppress(ProcessLookupError):
                os.killpg(group, signal.SIGKILL)
        self._workers, self._long = self._workers[:keep], []

    def hold(self, work_id: str) -> str:
        """Wait until a long job is running."""
        pid = self.home / f"{work_id}.pid"
        self.wait_until(lambda: pid.exists() and bool(pid.read_text()), f"{work_id} to run")
        self._long.append(work_id)
        return work_id

    def release(self, work_id: str) -> None:
        (self.home / f"{work_id}.release").touch()
        with suppress(ValueError):
            self._long.remove(work_id)

    def log(self) -> list[dict[str, Any]]:
        store = store_at(self.events)
        try:
            return [json.loads(line) for _, lines in store.read({}) for line in lines.splitlines() if line]
        finally:
            store.close()

    def events_of(self, work_id: str) -> list[str]:
        return [row["event"] for row in self.log() if row.get("work_id") == work_id]

    def wait_for(self, work_id: str, event: str, times: int = 1) -> None:
        self.wait_until(lambda: self.events_of(work_id).count(event) >= times, f"{work_id} to be {event}")

    def wait_until(self, condition: Callable[[], bool], what: str, seconds: float = 90) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > deadline or any(worker.poll() is not None for worker in self._workers):
                output = (self.home / "worker.log").read_text()[-3000:]
                raise TimeoutError(f"{self.library} waited in vain for {what}. Its workers said:\n{output}")
            time.sleep(0.2)
