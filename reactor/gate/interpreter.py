"""Finds a Python that a Triton release runs on, where Reactor's own is too new."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from reactor.errors import ReactorError

# The newest Python 3 of each Triton, up to the given release. 3.5 has wheels for 3.14, but uses `ast.Num`.
_NEWEST_PYTHON = {(2, 1): 11, (3, 1): 12, (3, 5): 13}
_OLDEST_PYTHON = 10
_DOWNLOAD_SECONDS = 600


def python_for(
    triton_version: str | None, variables: Mapping[str, str], own_minor: int = sys.version_info.minor
) -> str:
    """The path of the Python to make the gate's environment with."""
    release = tuple(int(part) for part in re.findall(r"\d{1,9}", triton_version or "")[:2])
    newest = next((minor for last, minor in _NEWEST_PYTHON.items() if release and release <= last), None)
    if newest is None or own_minor <= newest:
        return sys.executable
    for minor in range(newest, _OLDEST_PYTHON - 1, -1):
        for python in _installed(minor, variables):
            # A shim of pyenv is on PATH even where its Python is not selected.
            if _output([python, "-c", "import ensurepip, sys; print(sys.version_info.minor)"], variables) == str(minor):
                return python
    if uv := shutil.which("uv", path=variables.get("PATH")):
        _output([uv, "--no-config", "python", "install", f"3.{newest}"], variables)
        if found := _output([uv, "--no-config", "python", "find", "--no-project", f"3.{newest}"], variables):
            return found
    raise ReactorError(
        "install",
        f"Triton {triton_version} needs Python 3.{newest} or older, and this is 3.{own_minor}. "
        f"Put python3.{newest} or uv on PATH.",
    )


def _installed(minor: int, variables: Mapping[str, str]) -> Iterator[str]:
    if on_path := shutil.which(f"python3.{minor}", path=variables.get("PATH")):
        yield on_path
    # GitHub's runners keep several Pythons here, none of them on PATH.
    if tool_cache := variables.get("RUNNER_TOOL_CACHE"):
        yield from map(str, sorted(Path(tool_cache).glob(f"Python/3.{minor}.*/*/bin/python3"), reverse=True))


def _output(command: list[str], variables: Mapping[str, str]) -> str | None:
    try:
        done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=_DOWNLOAD_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.strip()
