"""Runs git so that the user's hooks, language and preferences cannot change a result."""

import os
import re
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import IO, Any

from reactor.errors import ReactorError

OLDEST_GIT = (2, 38)
INSTALL_GIT = "Install git 2.38 or later."

_FIXED_CONFIG = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.quotePath": "false",
    "color.ui": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    "i18n.commitEncoding": "UTF-8",
    "i18n.logOutputEncoding": "UTF-8",
    "log.showSignature": "false",
    "log.follow": "false",
    "diff.orderFile": os.devnull,
    "diff.ignoreSubmodules": "none",
    "merge.conflictStyle": "merge",
    "merge.renames": "true",
    "merge.renameLimit": "7000",
    "merge.directoryRenames": "true",
    "merge.renormalize": "false",
    "merge.default": "text",
}
_FIXED_ENVIRONMENT = {
    "LANGUAGE": "C",
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LFS_SKIP_SMUDGE": "1",
}
# Set when Reactor is called from a hook or an alias; they would redirect it to the user's index.
_REDIRECTING_VARIABLES = (b"GIT_DIR", b"GIT_WORK_TREE", b"GIT_INDEX_FILE", b"GIT_COMMON_DIR")
# These would change what a diff or a merge gives, or hold back the answers of a long-lived git.
_PREFERENCE_VARIABLES = (b"GIT_DIFF_OPTS", b"GIT_ATTR_SOURCE", b"GIT_FLUSH")


class GitError(ReactorError):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr.strip()[-2000:]
        super().__init__("git", f"git {command} failed: {self.stderr}")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _end(process: "subprocess.Popen[bytes]") -> None:
    if process.poll() is None:
        process.terminate()
    for stream in (process.stdin, process.stdout, process.stderr):
        if stream:
            with suppress(OSError):
                stream.close()
    process.wait()


class RunningGit:
    """A git process, which is ended when this handle is dropped."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.proc: Any = process
        self.end = weakref.finalize(self, _end, process)


class Git:
    """git, run in one folder. Arguments and variables reach it as UTF-8, whatever the locale is."""

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        # Asked on each call, because an App's token is renewed during a long run.
        self.credentials: Callable[[], Sequence[tuple[str, str]]] = tuple
        self._environment = {**_FIXED_ENVIRONMENT, **(environment or {})}
        self._config = dict(_FIXED_CONFIG)
        if (folder / "HEAD").is_file() and (folder / "objects").is_dir():
            # The folder was named, not come upon. GIT_DIR would do too, but skips git's check of the owner.
            self._config["safe.bareRepository"] = "all"

    def start(
        self,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
        stdin: Any = subprocess.PIPE,
        stderr: Any = subprocess.PIPE,
    ) -> RunningGit:
        pairs = {**self._config, **(config or {})}
        options = [part for key, value in pairs.items() for part in ("-c", f"{key}={value}")]
        try:
            process = subprocess.Popen(
                [encode(part) for part in ("git", *options, *arguments)],
                cwd=self.folder,
                env=self._variables(environment or {}),
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        except OSError as error:
            if isinstance(error, FileNotFoundError) and self.folder.is_dir():
                raise ReactorError("git-missing", "git was not found.", remedy=INSTALL_GIT) from error
            raise GitError(arguments[0], f"cannot run it in {self.folder}: {error.strerror}") from error
        return RunningGit(process)

    def attempt(self, *arguments: str, stdin: bytes = b"", **options: Any) -> tuple[int, bytes, str]:
        running = self.start(*arguments, **options)
        output, errors = running.proc.communicate(stdin)
        return running.proc.returncode, output, errors.decode("utf-8", "replace")

    def raw(self, *arguments: str, **options: Any) -> bytes:
        status, output, errors = self.attempt(*arguments, **options)
        if status:
            raise GitError(arguments[0], errors)
        return output

    def __call__(self, *arguments: str, **options: Any) -> str:
        return decode(self.raw(*arguments, **options)).rstrip("\n")

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", self("version"))[:3])

    def _variables(self, more: Mapping[str, str]) -> dict[bytes, bytes]:
        variables = dict(os.environb)
        for name in (*_REDIRECTING_VARIABLES, *_PREFERENCE_VARIABLES):
            variables.pop(name, None)
        own = {**self._environment, **self._credential_variables(), **more}
        return variables | {encode(name): encode(value) for name, value in own.items()}

    def _credential_variables(self) -> dict[str, str]:
        """Config through the environment reaches neither the process list nor a file."""
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {}
        for index, (key, value) in enumerate(self.credentials(), first):
            variables[f"GIT_CONFIG_KEY_{index}"] = key
            variables[f"GIT_CONFIG_VALUE_{index}"] = value
            variables["GIT_CONFIG_COUNT"] = str(index + 1)
        return variables


class BatchGit:
    """One long-lived git that answers request after request. It starts at the first, and again after a failure."""

    def __init__(self, git: Git, *arguments: str, environment: Mapping[str, str] | None = None) -> None:
        self._git = git
        self._arguments = arguments
        self._environment = environment
        self._running: RunningGit | None = None
        self._errors: IO[bytes]
        self._lock = threading.Lock()

    @contextmanager
    def ask(self, request: bytes) -> Iterator[BufferedReader]:
        """Gives git's output. The caller reads the whole answer, and raises EOFError if that ends early."""
        with self._lock:
            running = self._running or self._start()
            # Until the answer is read in full, the process is of no use to another request.
            self._running = None
            try:
                running.proc.stdin.write(request)
                running.proc.stdin.flush()
                yield running.proc.stdout
            except (EOFError, BrokenPipeError) as error:
                running.end()
                self._errors.seek(0)
                raise GitError(self._arguments[0], self._errors.read().decode("utf-8", "replace")) from error
            self._running = running

    def _start(self) -> RunningGit:
        # A file, because git would block on a pipe that nobody reads.
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        running = self._git.start(*self._arguments, environment=self._environment, stderr=self._errors)
        weakref.finalize(running, self._errors.close)
        return running


def read_line(output: IO[bytes]) -> bytes:
    line = output.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    return line
