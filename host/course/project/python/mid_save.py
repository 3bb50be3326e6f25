"""An editor that loads its settings, and saves them slowly."""

import os
import time


def broken() -> None:
    settings = load()
    write_slowly("/data/settings", settings)


def fixed() -> None:
    settings = load()
    write_slowly("/data/settings.new", settings)
    os.replace("/data/settings.new", "/data/settings")


def load() -> str:
    with open("/data/settings") as file:
        settings = file.read()
    print(f"loaded {settings}")
    if not settings.endswith("}"):
        raise ValueError("the settings are cut short")
    return settings


def write_slowly(path: str, text: str) -> None:
    with open(path, "w") as file:
        for start in range(0, len(text), 8):
            file.write(text[start : start + 8])
            file.flush()
            time.sleep(0.1)
