"""What was asked for, whether by the command line, a schedule or a comment."""

import re
from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from reactor import limits
from reactor.errors import UsageError
from reactor.model import Branch, Change, Commit, CommitId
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
    resolve: bool = True
    force: bool = False
    note: str | None = None

    @property
    def is_rehearsal(self) -> bool:
        """Whether nothing is pushed, and nothing written to the forge."""
        return self.dry_run or self.no_submit


class Policy(StrEnum):
    """What a request's changes become, and what happens to one that conflicts or breaks a test."""

    # One change, perhaps with its prerequisites: all of it goes into the PR, conflict or not.
    WHOLE = "whole"
    # Such a change is left out, and the others go on.
    BUNDLE = "bundle"
    # The same, as in-order work, which moves the frontier and stops at a barrier.
    CATCH_UP = "catch-up"
    # One merge commit.
    MERGE = "merge"
    # Landed changes are undone, all of them or none.
    BACKOUT = "backout"
    # The fork's own commits are carried onto another branch. One that is left out makes the PR a draft.
    REBASE = "rebase"

    @property
    def leaves_out(self) -> bool:
        return self.is_bundle or self == Policy.REBASE

    @property
    def is_bundle(self) -> bool:
        """Whether it takes several of upstream's changes, and records for the ledger those that it leaves out."""
        return self in (Policy.BUNDLE, Policy.CATCH_UP)


class Origin(StrEnum):
    """Who asks for a PR."""

    # A person names the changes, by a command, a comment or a label.
    COMMAND = "command"
    # A person has an open PR extended or tried again.
    UPDATE = "update"
    # A person works on it in a worktree.
    PAUSE = "pause"
    # The bot takes the next changes.
    SCHEDULE = "schedule"
    # The bot looks after an open PR.
    UPKEEP = "upkeep"

    @property
    def is_automatic(self) -> bool:
        return self in (Origin.SCHEDULE, Origin.UPKEEP)


class Tips(Struct, frozen=True):
    """Where the target and upstream's branch stood at one moment."""

    target: CommitId
    # Unknown for a request that an earlier release stored.
    upstream: CommitId | None = None
    # Which branch of which upstream that was. The bot may plan a PR again without the options that chose them.
    source: str = ""

    def is_of(self, source: str) -> bool:
        """Whether `upstream` was a tip of the branch with this identity. Where none was stored, it is taken to be."""
        return self.source in ("", source)


class Lease(Struct, frozen=True):
    """Our branch and its open PR as a run found them. The run writes nothing once they are different."""

    branch: Branch
    tip: CommitId | None = None
    pull: int | None = None


class MergeUpstream(Struct, frozen=True, kw_only=True):
    """Asks for a merge commit in place of picks. Markers hold it, so its keys never change."""

    # Upstream's tip, if none is named.
    to: str | None = None
    # Merge that very commit, rather than the newest one up to it that is safe.
    exact: bool = False
    # Upstream's PRs to revert after the merge.
    revert: tuple[str, ...] = ()
    # The bot's way: a barrier gets a PR of its own, and so does a conflict once all before it has landed.
    in_steps: bool = False


class Request(Struct, frozen=True, kw_only=True):
    """Asks for one PR on one target. It says what is wanted, and nothing about what can be had."""

    target: Branch
    policy: Policy
    origin: Origin
    # The changes to pick, or for a merge, those to revert.
    changes: tuple[Change, ...]
    # A person who names a refused change overrides the refusal, but only one that the target held at this moment.
    asked_at: Tips
    options: Options = Options()
    merge: MergeUpstream | None = None
    # The branch of the fork that the commits come from; None for upstream.
    source: Branch | None = None
    # The options by which commits and PRs name that source.
    recorded_flags: tuple[str, ...] = ()
    # None until a run has chosen the branch.
    lease: Lease | None = None
    # The picks go onto the target's tip, even if that costs the builds that CI has made of the branch.
    moves_to_tip: bool = False
    # It is published half-way. `later` has the rest of the series, each change as `reference` names it.
    is_unfinished: bool = False
    later: tuple[str, ...] = ()

    @property
    def commits(self) -> list[Commit]:
        return [commit for change in self.changes for commit in change.commits]

    def references(self, change: Change) -> list[str]:
        """How a marker names a change. In-order work goes by commits, and other work by PRs where it can."""
        if change.pr and self.policy not in (Policy.CATCH_UP, Policy.REBASE):
            return [f"#{change.pr}"]
        return [commit.sha[:12] for commit in change.commits]


def is_pr_reference(text: str) -> bool:
    return _PR.fullmatch(text) is not None


def pr_numbers(written: Iterable[str], upstream: Project | None) -> list[int]:
    """Reads PRs as people write them: 10849, #10849, a URL, or a list of those."""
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
