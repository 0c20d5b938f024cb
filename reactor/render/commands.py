"""The commands that Reactor prints or records for a person to run."""

import os
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from reactor.redaction import without_credentials


def source_flags(
    *,
    upstream: str | None = None,
    upstream_branch: str | None = None,
    config: str | None = None,
    remote: str | None = None,
) -> tuple[str, ...]:
    """The options that a command must repeat, or else its PR numbers would mean another project's."""
    given = {"--upstream": upstream, "--upstream-branch": upstream_branch, "--config": config, "--remote": remote}
    words: list[str] = []
    for flag, value in given.items():
        if value is not None:
            words += [flag, without_credentials(value)]
    return tuple(words)


def for_the_record(flags: Sequence[str]) -> tuple[str, ...]:
    """With relative paths, so that a commit or a PR does not publish the layout of someone's machine."""
    return tuple(os.path.relpath(word) if Path(word).is_absolute() else word for word in flags)


def naming_options(prs: Iterable[int], hashes: Iterable[str]) -> list[str]:
    """The options that name upstream's PRs, and its commits that have none."""
    numbers = ",".join(map(str, dict.fromkeys(prs)))
    return [*["--pr", numbers] * bool(numbers), *(word for sha in hashes for word in ("--commit-hash", sha[:12]))]


def command_line(words: Sequence[str], flags: Sequence[str] = ()) -> str:
    return shlex.join(["reactor", *words, *flags])
