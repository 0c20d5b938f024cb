"""What was asked for, whether by the command line, a schedule or a comment."""

import re
from collections.abc import Iterable

from msgspec import Struct

from reactor import limits
from reactor.errors import UsageError
from reactor.remotes.location import Project
from reactor.render.revisions import revisions_in

_PR = re.compile(
    r"#?([0-9]{1,9})|(?:https?://[^/]+/([\w.-]+/[\w.-]+)/pulls?/|([\w.-]+/[\w.-]+)#)([0-9]{1,9})(?:[/?#].*)?"
)


class Options(Struct, frozen=True, kw_only=True):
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
        """Nothing is pushed, and nothing written to the forge."""
        return self.dry_run or self.no_submit


class CatchUp(Struct, frozen=True, kw_only=True):
    """Asks for the next waiting commits, in upstream's order."""

    count: int
    # Pass over the pending commits that earlier work left behind.
    from_frontier: bool = False
    # A person is there to resolve, so commits that were left out over a conflict are worth another try.
    with_conflicts: bool = False


class MergeUpstream(Struct, frozen=True, kw_only=True):
    """Asks for a merge commit in place of picks."""

    # Upstream's tip, if none is named.
    to: str | None = None
    # Merge that very commit, rather than the newest one up to it that is safe.
    exact: bool = False
    # Upstream's PRs to revert after the merge.
    revert: tuple[str, ...] = ()


class Request(Struct, frozen=True, kw_only=True):
    # As people write them: 10849, #10849, a URL, or a list of those.
    prs: tuple[str, ...] = ()
    commits: tuple[str, ...] = ()
    catch_up: CatchUp | None = None
    merge: MergeUpstream | None = None
    targets: tuple[str, ...] = ()
    options: Options = Options()
    # The commits are the fork's own, from this branch.
    source: str | None = None
    # The named commits are in-order work, as a catch-up's are.
    in_order: bool = False
    # For an open PR that is planned again: its branch.
    branch: str | None = None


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
