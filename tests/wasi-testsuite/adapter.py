"""Runs the cases of WebAssembly/wasi-testsuite under winddown.

From a checkout of that suite's `prod/testsuite-base` branch:

    WINDDOWN=path/to/winddown ./run-tests --runtime-adapter path/to/adapter.py

WINDDOWN is the binary followed by any flags for `run`, as in "winddown --sim".
"""

import os
import shlex
import subprocess

BINARY, *FLAGS = shlex.split(os.getenv("WINDDOWN") or "winddown", posix=os.name != "nt")


def get_name() -> str:
    """Name the runtime in the suite's reports."""
    return "winddown"


def get_version() -> str:
    """Ask the binary, which also tells the suite whether it is there."""
    return subprocess.check_output([BINARY, "--version"], text=True).split()[1]


def get_wasi_versions() -> list[str]:
    """Select preview 1. The suite's other cases need WASI 0.3."""
    return ["wasm32-wasip1"]


def get_wasi_worlds() -> list[str]:
    """Select commands."""
    return ["wasi:cli/command"]


def compute_argv(
    test_path: str,
    args_env_root: tuple[list[str], dict[str, str], os.PathLike[str] | str | None],
    _proposals: list[str],
    _wasi_world: str,
    _wasi_version: str,
) -> list[str]:
    """Build the command line for one case."""
    args, env, root = args_env_root
    grants = [f"--env={name}={value}" for name, value in env.items()]
    if root:
        grants.append(f"--dir={os.fspath(root)}::/")
    return [BINARY, "run", *FLAGS, *grants, test_path, "--", *args]
