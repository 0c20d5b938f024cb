"""What was asked for, whether by the command line, a schedule or a comment."""

import re
from collections.abc import Iterable

from msgspec import Struct

from reactor import limits
from reactor.errors import UsageError
from reactor.remotes.location import Project
from reactor.render.revisions import revisions_in

_PR = re.compile(
    r"#?([0-9]{1,9})|(?:https?://[^/]+/([\w.-]+/[\w.-]+)/pull/|([\w.-]+/[\w.-]+)#)([0-9]{1,9})(?:[/?#].*)?"
)


class Options(Struct, frozen=True):
    dry_run: bool = False
    no_submit: bool = False
    skip_tests: bool = False
    skip_lint: bool = False
    retest: bool = False
    with_deps: bool = False
    bundle: bool = False
    resolve: bool = True
    force: bool = False
    note: str | None = None

    @property
    def is_rehearsal(self) -> bool:
        """Nothing is pushed, and nothing written to GitHub."""
        return self.dry_run or self.no_submit


class Request(Struct, frozen=True):
    # As people write them: 10849, #10849, a URL, or a list of those.
    prs: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    # Instead of naming them: the next so many pending commits.
    next_commits: int = 0
    targets: tuple[str, ...] = ()
    options: Options = Options()
    # The commits are the fork's own, from this branch.
    source: str | None = None
    # For picking an open PR again: its branch, and whether it was in-order work.
    branch: str | None = None
    in_order: bool = False
    # `next_commits` passes over the holes that earlier work left.
    from_frontier: bool = False


def is_pr_reference(text: str) -> bool:
    return _PR.fullmatch(text) is not None


def pr_numbers(written: Iterable[str], upstream: Project | None) -> list[int]:
    numbers = []
    for text in written:
        for word in re.split(r"[,\s]+", text.strip(", \t\r\n")):
            found = _PR.fullmatch(word)
            if not found or not (number := int(found[1] or found[4])):
                raise UsageError("bad-pr", f"{word[:80]!r} is not a PR. Give a number such as 10849, or the PR's URL.")
            slug = found[2] or found[3]
            if slug and upstream and slug.lower() != upstream.slug.lower():
                raise UsageError(
                    "bad-pr", f"{word} is a PR of {slug}, but upstream is {upstream.slug}. See --upstream."
                )
            numbers.append(number)
    return list(dict.fromkeys(numbers))


def check_count(count: int) -> None:
    limits.refuse_above(limits.PICKS_PER_COMMAND, count, "The number of picks", "Take them in several runs.")


def check_note(note: str | None, option: str = "--note") -> None:
    limits.refuse_above(limits.NOTE_CHARACTERS, len(note or ""), f"The length of {option}", "Shorten it.")
    if revisions_in(note or ""):
        raise UsageError("bad-note", f"{option} holds a revision line, which would mislead the ledger. Remove it.")
