"""A clock that wants to say goodbye."""

import system
from system import Signal


def broken() -> None:
    def handle(signal: Signal) -> None:
        print("goodbye")

    system.on_signal(Signal.INTERRUPT, handle)
    tick()


def fixed() -> None:
    def handle(signal: Signal) -> None:
        print("goodbye")
        system.die_by(signal)

    system.on_signal(Signal.INTERRUPT, handle)
    tick()


def tick() -> None:
    while True:
        system.sleep(0.6)
        print("tick")
