"""Signals and sleep, on the interfaces in `wit`. You need not change this file."""

from collections.abc import Callable

from wit_world.imports import monotonic_clock, poll
from wit_world.imports.signals import Listener, Signal, die_by

__all__ = ["Signal", "die_by", "on_signal", "sleep"]

handlers: list[tuple[Listener, Callable[[Signal], None]]] = []


def on_signal(signal: Signal, handle: Callable[[Signal], None]) -> None:
    """Like `signal.signal(SIGINT, handle)`. The handler runs during `sleep`."""
    handlers.append((Listener([signal]), handle))


def sleep(seconds: float) -> None:
    """Like `time.sleep`, but runs the handlers of the signals that come meanwhile."""
    with monotonic_clock.subscribe_duration(int(seconds * 1e9)) as timer:
        while not timer.ready():
            poll.poll([timer, *(listener.subscribe() for listener, _ in handlers)])
            for listener, handle in handlers:
                if (signal := listener.next()) is not None:
                    handle(signal)
