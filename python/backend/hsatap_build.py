"""Builds the wheel. maturin builds the module, and this adds the command, the libraries and the headers.

The command is a program of its own, and not a script. Python changes signal handlers and variables
as it starts, which `hsatap record` would hand on to the traced program.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import maturin

# `tool.maturin.data` in pyproject.toml. What is in it goes into the wheel.
STAGE = Path("target/wheel-data")
LIBRARY_FLAGS: list[list[str]] = [[], ["--virtual-gpu"], ["--rocprofiler"]]


def build_command() -> Path:
    """Builds `hsatap`, and returns where it is."""
    if shutil.which("cargo") is None:
        raise SystemExit("To build hsatap from source, install Rust (https://rustup.rs). A wheel needs none.")
    words = ["cargo", "build", "--release", "--locked", "--package=hsatap", "--message-format=json-render-diagnostics"]
    printed = subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout
    messages = map(json.loads, printed.splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def copy_libraries(command: Path, folder: Path) -> None:
    """Copies out the libraries that the command embeds."""
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache:
        variables = {**os.environ, "XDG_CACHE_HOME": cache}
        for flags in LIBRARY_FLAGS:
            path = subprocess.check_output([str(command), "lib-path", *flags], env=variables, text=True)
            shutil.copy(path.strip(), folder)


@contextmanager
def staged_files() -> Iterator[None]:
    """Lays out what maturin does not build."""
    command = build_command()
    shutil.rmtree(STAGE, ignore_errors=True)
    try:
        (STAGE / "scripts").mkdir(parents=True)
        shutil.copy(command, STAGE / "scripts")
        copy_libraries(command, STAGE / "platlib/hsatap/lib")
        shutil.copytree("include", STAGE / "platlib/hsatap/include")
        yield
    finally:
        shutil.rmtree(STAGE)


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Builds the wheel, and returns its file's name."""
    with staged_files():
        return str(maturin.build_wheel(wheel_directory, config_settings, metadata_directory))
