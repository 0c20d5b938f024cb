"""The gate's own Python environment, made once from `tests.install`."""

import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from reactor.errors import ReactorError
from reactor.isolation.environment import without_tokens
from reactor.isolation.process import end_of, run_command
from reactor.model import Progress
from reactor.storage import digest, locked

_INSTALL_SECONDS = 3600
_TRITON_WHEEL = re.compile(
    r"(?:.*/)?((?:fb)?triton)(?:\s*==\s*([\w.]+)|-([\d.]+\w*)[-+].*\.whl$|\s*(?:[<>~!@;\[]|$))", re.I
)


def triton_wheel(requirement: str) -> tuple[str, str | None] | None:
    """The distribution and version, if the requirement is Triton itself."""
    found = _TRITON_WHEEL.match(requirement)
    return (found[1].lower(), found[2] or found[3]) if found else None


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def python_environment(parent: Path, requirements: Sequence[str], progress: Progress) -> Path:
    folder = parent / digest(requirements, sys.version, sys.base_prefix)
    ready, log = folder / "reactor-ready", folder.with_suffix(".log")
    with locked(folder.with_suffix(".lock"), lambda: progress("Waiting for another run to make the environment")):
        if not (ready.exists() and (folder / "bin/python").exists()):
            progress(f"Making the gate's environment, once: {' '.join(requirements)}")
            shutil.rmtree(folder, ignore_errors=True)
            script = " && ".join(map(shlex.join, _commands(folder, requirements)))
            if run_command(script, parent, without_tokens(), log, _INSTALL_SECONDS) != 0:
                raise ReactorError("install", f"tests.install failed: {end_of(log, 300)}")
            ready.touch()
    return folder


def _commands(folder: Path, requirements: Sequence[str]) -> list[list[str]]:
    pip = [str(folder / "bin/python"), "-m", "pip", "--no-input"]
    wheels = [requirement for requirement in requirements if triton_wheel(requirement)]
    others = [requirement for requirement in requirements if requirement not in wheels]
    options = [word for line in others if line.startswith("-") for word in shlex.split(line)]
    commands = [[sys.executable, "-m", "venv", str(folder)]]
    if packages := [line for line in others if not line.startswith("-")]:
        commands.append([*pip, "install", *options, *packages])
    if wheels:
        # PyTorch's CUDA builds bring a Triton of their own, into the same folder.
        commands += [[*pip, "uninstall", "-y", "triton"], [*pip, "install", *options, *wheels]]
    return commands
