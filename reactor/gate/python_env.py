"""The gate's own Python environment, made once from `tests.install`."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from reactor.errors import ReactorError
from reactor.gate.interpreter import python_for
from reactor.isolation.process import end_of, run_command
from reactor.model import Progress
from reactor.storage import digest, load_cached, locked, save

_INSTALL_SECONDS = 3600
# Written last. It lists what was installed.
_READY = "reactor-ready"
_TRITON_WHEEL = re.compile(
    r"(?:.*/)?((?:fb)?triton)(?:\s*==\s*([\w.]+)|-([\d.]+\w*)[-+].*\.whl$|\s*(?:[<>~!@;\[]|$))", re.I
)


def triton_wheel(requirement: str) -> tuple[str, str | None] | None:
    """The distribution and version, if the requirement is Triton itself."""
    found = _TRITON_WHEEL.match(requirement)
    return (found[1].lower(), found[2] or found[3]) if found else None


def site_packages(environment: Path) -> Path:
    return next(environment.glob("lib/python*/site-packages"))


def python_environment(
    parent: Path,
    requirements: Sequence[str],
    *,
    triton_version: str | None,
    variables: Mapping[str, str],
    progress: Progress,
) -> Path:
    """`variables` are those that pip runs with."""
    pinned = (wheel[1] for wheel in map(triton_wheel, requirements) if wheel and wheel[1])
    python = python_for(next(pinned, triton_version), variables)
    identity = (sys.version, sys.base_prefix) if python == sys.executable else (python,)
    folder = parent / digest(requirements, *identity)
    ready, log = folder / _READY, folder.with_suffix(".log")
    with locked(folder.with_suffix(".lock"), lambda: progress("Waiting for another run to make the environment")):
        if not (load_cached(ready, list[str]) is not None and (folder / "bin/python").exists()):
            progress(f"Making the gate's environment, once: {' '.join(requirements)}")
            shutil.rmtree(folder, ignore_errors=True)
            script = " && ".join(map(shlex.join, _commands(python, folder, requirements)))
            if run_command(script, parent, variables, log, _INSTALL_SECONDS) != 0:
                raise ReactorError("install", f"tests.install failed: {end_of(log, 300)}")
            save(ready, _packages(folder))
    return folder


def added_packages(environment: Path) -> list[Path]:
    """What builds and checks have installed beside `tests.install`."""
    original = set(load_cached(environment / _READY, list[str]) or ())
    return [environment / path for path in _packages(environment) if path not in original]


def _packages(environment: Path) -> list[str]:
    entries = (*site_packages(environment).iterdir(), *(environment / "bin").iterdir())
    return [str(entry.relative_to(environment)) for entry in entries]


def _commands(python: str, folder: Path, requirements: Sequence[str]) -> list[list[str]]:
    pip = [str(folder / "bin/python"), "-m", "pip", "--no-input"]
    wheels = [requirement for requirement in requirements if triton_wheel(requirement)]
    others = [requirement for requirement in requirements if requirement not in wheels]
    options = [word for line in others if line.startswith("-") for word in shlex.split(line)]
    commands = [[python, "-m", "venv", str(folder)]]
    if packages := [line for line in others if not line.startswith("-")]:
        commands.append([*pip, "install", *options, *packages])
    if wheels:
        # PyTorch's CUDA builds bring a Triton of their own, into the same folder.
        commands += [[*pip, "uninstall", "-y", "triton"], [*pip, "install", *options, *wheels]]
    return commands
