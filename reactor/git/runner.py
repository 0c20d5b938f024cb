"""Runs git so that the user's hooks, language and preferences cannot change a result."""

import os
import re
import subprocess
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from reactor.errors import ReactorError

OLDEST_GIT = (2, 38)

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
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LFS_SKIP_SMUDGE": "1",
}
# Set when Reactor is called from a hook or an alias; they would redirect it to the user's index.
_REDIRECTING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_DIFF_OPTS")


class GitError(ReactorError):
    def __init__(self, command: str, stderr: str) -> None:
        self.stderr = stderr.strip()[-2000:]
        super().__init__("git", f"git {command} failed: {self.stderr}")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


@cache
def _gitpython() -> Any:
    # GitPython can only add to a child's environment, so these have to leave ours.
    for name in _REDIRECTING_VARIABLES:
        os.environ.pop(name, None)
    try:
        import git
    except ImportError as error:
        raise ReactorError("git-missing", "git was not found. Install git 2.38 or later.") from error
    return git


class Git:
    """git, run in one folder."""

    def __init__(self, folder: Path, environment: Mapping[str, str] | None = None) -> None:
        self.folder = folder
        # Asked on each call, because an App's token is renewed during a long run.
        self.credentials: Callable[[], Sequence[tuple[str, str]]] = tuple
        self._environment = {**_FIXED_ENVIRONMENT, **(environment or {})}
        self._command = _gitpython().Git(folder)

    def start(
        self,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        config: Mapping[str, str] | None = None,
        stdin: Any = subprocess.PIPE,
    ) -> Any:
        """A running git. It is ended when the returned handle is dropped."""
        pairs = {**_FIXED_CONFIG, **(config or {})}
        options = [part for key, value in pairs.items() for part in ("-c", f"{key}={value}")]
        return self._command.execute(
            ["git", *options, *arguments],
            as_process=True,
            istream=stdin,
            env={**self._environment, **self._credential_variables(), **(environment or {})},
        )

    def attempt(self, *arguments: str, stdin: bytes = b"", **options: Any) -> tuple[int, bytes, str]:
        handle = self.start(*arguments, **options)
        output, errors = handle.proc.communicate(stdin)
        return handle.proc.returncode, output, errors.decode("utf-8", "replace")

    def raw(self, *arguments: str, **options: Any) -> bytes:
        status, output, errors = self.attempt(*arguments, **options)
        if status:
            raise GitError(arguments[0], errors)
        return output

    def __call__(self, *arguments: str, **options: Any) -> str:
        return decode(self.raw(*arguments, **options)).rstrip("\n")

    def version(self) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", self("version"))[:3])

    def _credential_variables(self) -> dict[str, str]:
        """Config through the environment reaches neither the process list nor a file."""
        first = int(os.environ.get("GIT_CONFIG_COUNT") or 0)
        variables = {}
        for index, (key, value) in enumerate(self.credentials(), first):
            variables[f"GIT_CONFIG_KEY_{index}"] = key
            variables[f"GIT_CONFIG_VALUE_{index}"] = value
            variables["GIT_CONFIG_COUNT"] = str(index + 1)
        return variables
