"""A real Dask scheduler and two worker processes on loopback, which log everything."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
from distributed import Client

from tests.support.processes import eventually, running

WORKERS_SECRET = "only-workers-know-7f3a"


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers, self._started = folder, [], []

    def start(self):
        announced = self.folder / "scheduler.json"
        self.scheduler = self._run("scheduler", "--port=0", f"--scheduler-file={announced}")
        self._add_workers(f"--scheduler-file={announced}")
        eventually(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
        self.address = json.loads(announced.read_text())["address"]
        self.client = Client(self.address, set_as_default=False, timeout=120)

    def restore(self):
        """Back to two workers, after a test has killed some."""
        self._add_workers(self.address)
        eventually(lambda: self._enrolled() == {worker.pid for worker in self.workers})

    def stop(self):
        with suppress(AttributeError):
            self.client.close()
        for process in self._started:
            process.kill()
            process.wait()

    @property
    def children(self):
        """searchproof's processes, under the workers."""
        alive = [psutil.Process(worker.pid) for worker in self.workers if worker.poll() is None]
        return [child for worker in alive for child in worker.children() if running(child)]

    @property
    def log(self):
        return (self.folder / "dask.log").read_text(errors="replace")

    def _enrolled(self):
        return set(self.client.run(os.getpid, on_error="ignore").values())

    def _add_workers(self, scheduler):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        while len(self.workers) < 2:
            self.workers.append(self._run("worker", scheduler, "--no-nanny", "--nthreads=1", "--local-directory=."))

    def _run(self, role, *flags):
        loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        settings = {"DASK_LOGGING__DISTRIBUTED": "debug", "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False"}
        with (self.folder / "dask.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{role}", *loopback, *flags],
                cwd=self.folder,
                env=os.environ | settings | {"WORKERS_TOKEN": WORKERS_SECRET, "SEARCHPROOF_CACHE": "cache"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._started.append(process)
        return process


@contextmanager
def dask_cluster(folder):
    cluster = Cluster(folder)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
