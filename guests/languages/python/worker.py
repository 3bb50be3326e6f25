"""Does three jobs and then waits. After a stop signal it finishes the job in hand."""

import os
import sys
import time
from pathlib import Path

from wit_world import exports
from wit_world.imports import process
from wit_world.imports.signals import Listener, Signal
from wit_world.imports.work import Task


def save(job: int) -> None:
    """Replace the file whole, so that no crash can leave half of it."""
    with Path("/data/done.new").open("w") as draft:
        draft.write(f"{job}\n")
        draft.flush()
        os.fsync(draft.fileno())
    Path("/data/done.new").replace("/data/done")


class Run(exports.Run):
    def run(self) -> None:
        careless = "careless" in sys.argv[1:]
        stop = Listener([Signal.TERMINATE, Signal.INTERRUPT])
        stopping = stop.subscribe()
        process.ready()

        for job in range(1, 4):
            if stopping.ready():
                break
            task = Task(f"job {job}")
            time.sleep(0.2)
            if careless and stopping.ready():
                return  # A bug for the fuzzer to find: the job in hand is dropped.
            save(job)
            Task.finish(task)
            print(f"job {job} is done")

        stopping.block()
        print("stopped cleanly after", stop.next())
