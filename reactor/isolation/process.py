"""Runs a shell command in the sandbox and under a time limit, with its output capped on disk."""

import marshal
import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO

from reactor import limits
from reactor.isolation.sandbox import Sandbox

_SUPERVISOR = "import sys; sys.path.append(sys.argv[1]); from reactor.isolation.supervisor import main; main()"
_CHUNK = 1 << 16
_KEPT_END = 256 * 1024
_TICK_SECONDS = 2
_LAST_WORDS_SECONDS = 10


class _CappedLog:
    """A log of limited size. It keeps the beginning and the end, where the cause and the summary usually are."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._room = limits.LOG_BYTES - _KEPT_END
        self._end = bytearray()
        self._skipped = 0

    def write(self, data: bytes) -> None:
        written = self._file.write(data[: self._room])
        self._room -= written
        self._end += data[written:]
        self._skipped += max(0, len(self._end) - _KEPT_END)
        del self._end[:-_KEPT_END]

    def finish(self) -> None:
        if self._skipped:
            self._file.write(f"\n[{self._skipped} bytes left out]\n".encode())
        self._file.write(self._end)


def run_command(
    command: str,
    folder: Path,
    variables: Mapping[str, str],
    sandbox: Sandbox,
    log: Path,
    timeout: float,
    on_tick: Callable[[float, str], None] = lambda seconds, output: None,
) -> int | None:
    """Gives the command's exit status, or None on a time-out. No process that it started outlives the call.

    `on_tick` is told every few seconds how long it has run, and its latest output.
    """
    job = ([shutil.which("bash") or "/bin/sh", "-c", command], str(folder), dict(variables), sandbox.grants(variables))
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("wb", buffering=0) as file, _start_supervisor() as supervisor:
        assert supervisor.stdin and supervisor.stdout and supervisor.stderr
        capped = _CappedLog(file)
        try:
            supervisor.stdin.write(marshal.dumps(job))
            supervisor.stdin.flush()
            _copy_output(supervisor, capped, timeout, on_tick)
        finally:
            supervisor.stdin.close()
            _copy_output(supervisor, capped, _LAST_WORDS_SECONDS, on_tick)
            capped.finish()
        said = supervisor.stderr.read().decode(errors="replace")
    if supervisor.returncode or "\n" in said:
        raise OSError(f"it could not be started ({said.strip().splitlines()[0] if said else 'it was killed'})")
    return int(said) if said else None


def _start_supervisor() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _SUPERVISOR, str(Path(__file__).parents[2])],
        # The command is a copy of it until it starts, so it must hold no secret.
        env={name: value for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def _copy_output(
    supervisor: subprocess.Popen[bytes], log: _CappedLog, timeout: float, on_tick: Callable[[float, str], None]
) -> None:
    """Returns when the output ends or the time is up."""
    assert supervisor.stdout
    output, started = supervisor.stdout.fileno(), time.monotonic()
    latest, next_tick, readable = b"", float(_TICK_SECONDS), select.poll()
    readable.register(output, select.POLLIN)
    while (seconds := time.monotonic() - started) < timeout:
        if seconds >= next_tick:
            on_tick(seconds, latest.decode(errors="replace"))
            next_tick = seconds + _TICK_SECONDS
        if readable.poll(1000 * (min(timeout, next_tick) - seconds)):
            if not (data := os.read(output, _CHUNK)):
                return
            log.write(data)
            latest = (latest + data)[-_CHUNK:]


def ending_of(status: int | None) -> str:
    """What `run_command` gave, in words that follow the command's name."""
    return "timed out" if status is None else f"ended with exit status {status}"


def end_of(log: Path, size: int = 2000) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read().decode("utf-8", "replace").strip()
