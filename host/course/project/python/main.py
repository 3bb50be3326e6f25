"""Where the guest starts."""

import traceback

from wit_world import exports
from wit_world.imports import process

import lesson


class Run(exports.Run):
    def run(self) -> None:
        # As in any Python program, an error that nothing catches gives status 1.
        try:
            lesson.broken()
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            process.exit(1)
