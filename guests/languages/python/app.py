"""Copies a file in capitals, and fails on any other arguments."""

import sys
from pathlib import Path

from wit_world import exports


class Run(exports.Run):
    """The `wasi:cli/run` export."""

    def run(self) -> None:
        """Copy the file that the first argument names to the second."""
        source, destination = map(Path, sys.argv[1:])
        text = source.read_bytes()
        destination.write_bytes(text.upper())
        print(f"copied {len(text)} bytes")
