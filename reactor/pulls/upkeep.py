"""Decides what an open PR of ours needs when the bot looks at it. It is pure."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import chain

from msgspec import Struct
from msgspec.structs import replace

from reactor.forge.protocol import PullRequest
from reactor.gate.report import Verdict
from reactor.model import Branch, CommitId
from reactor.pulls import write as w
from reactor.pulls.read import BranchKind, OurPull, Ownership, probe_branch
from reactor.pulls.readiness import Room
from reactor.pulls.updates import closing, noting
from reactor.settings.schema import Settings

_AUTO_MERGE_OFF = "Reactor has not tested the commits that were added here, so it has switched auto-merge off."
_GAVE_WAY = (
    "This has not merged by itself within `tests.ci_timeout`, so Reactor has switched auto-merge off and lets the "
    "other backports go first. See which review or required check it lacks, and merge it by hand."
)
_LET_GO = (
    "A person has changed this branch while it waited for CI, so Reactor has let go of it and gives no verdict. "
    "Once CI is green, mark the PR ready and merge it."
)


class Need(StrEnum):
    NOTHING = "nothing"
    # A run that stays on the branch's base, so that CI's builds still count.
    VERDICT = "verdict"
    # A run on the target's tip.
    NEW_BASE = "new-base"
    # For a merge: the same, up to upstream's tip.
    NEWER_UPSTREAM = "newer-upstream"


class Drift(Struct, frozen=True, kw_only=True):
    """How the world has moved on since a PR was written."""

    target_has_moved: bool = False
    # The target was rewritten under it, has gained a part of it or refused one, or upstream has dropped one.
    is_obsolete: bool = False
    conflicts_with_target: bool = False
    # The target has changed a file that the PR, or an upstream commit that it names, touches.
    touches_its_files: bool = False
    # It has been picked on the target's present tip already, and was left as it is.
    was_checked: bool = False
    has_news_from_ci: bool = False
    # What CI says of the branch now.
    ci: Verdict | None = None
    # CI gave it no verdict on a base that was not green, and the target's tip is green.
    has_ci_recovered: bool = False
    upstream_has_moved: bool = False
    # Upstream has reverted one of its picks, and the PR is not yet a draft that says so.
    is_reverted_upstream: bool = False
    # Nothing has happened on the PR for `tests.ci_timeout`.
    is_idle: bool = False


def need_of(ours: OurPull, drift: Drift, *, has_turn: bool, renews_drafts: bool) -> Need:
    """With `has_turn`, it is this PR's turn to merge by itself. With `renews_drafts`, drafts follow the target."""
    marker, pull = ours.marker, ours.pull
    if marker is None or pull is None or ours.ownership == Ownership.PERSON:
        return Need.NOTHING
    if drift.is_obsolete:
        return Need.NEW_BASE
    if ours.ownership == Ownership.RESOLVER:
        return Need.VERDICT if drift.has_news_from_ci or drift.is_reverted_upstream else Need.NOTHING
    if has_turn and drift.target_has_moved:
        return Need.NEW_BASE
    if drift.conflicts_with_target and not (ours.waits_for_ci or drift.was_checked):
        return Need.NEW_BASE
    # A merge that CI failed from its first commit on may have been mended upstream.
    if renews_drafts and pull.draft and marker.ci == Verdict.FAILED and drift.upstream_has_moved:
        return Need.NEWER_UPSTREAM
    if drift.has_news_from_ci or drift.is_reverted_upstream or marker.has_a_round_due or ours.is_half_written:
        return Need.VERDICT
    if has_turn and not pull.auto_merge:
        return Need.NEW_BASE
    # One that is in line for auto-merge is picked again in its turn.
    follows_target = renews_drafts and pull.draft and marker.draft and not marker.awaits_auto_merge
    may_differ = drift.target_has_moved and (drift.touches_its_files or not marker.hinges_on_its_files)
    is_stale = (may_differ and not drift.was_checked) or drift.has_ci_recovered
    return Need.NEW_BASE if follows_target and is_stale and not ours.waits_for_ci else Need.NOTHING


class Turns(Struct, frozen=True):
    """The PRs that are to merge by themselves next, and the writes by which others make way for them."""

    taking: tuple[OurPull, ...] = ()
    writes: tuple[w.Write, ...] = ()


def whose_turn(open_pulls: Sequence[OurPull], drifts: Mapping[Branch, Drift], settings: Settings) -> Turns:
    """Each merge outdates the verdicts of the others, so one PR at a time is built again and merges.

    A PR with no drift cannot be picked again. It takes up room, but no turn.
    """
    if settings.pull_request.auto_merge == "no":
        return Turns()
    room = Room.beside(open_pulls, settings.watch)
    pulls = [(ours, drifts[ours.branch]) for ours in open_pulls if ours.branch in drifts]
    # One that has passed on the tip needs no build. After that, the oldest goes first.
    ranked = sorted(pulls, key=lambda each: (each[1].target_has_moved, not each[0].is_built_for_its_turn))
    line = [ours for ours, drift in ranked if _is_in_line(ours, drift, room)]
    merging = [(ours, drift) for ours, drift in pulls if ours.is_merging]
    is_building = any(ours.is_built_for_its_turn and drift.ci == Verdict.PENDING for ours, drift in pulls)
    making_way = [_making_way(ours, drift) for ours, drift in merging]
    if is_building or not line or not all(making_way):
        return Turns(tuple(ours for ours, _ in merging))
    return Turns((line[0],), tuple(chain(*making_way)))


def _making_way(ours: OurPull, drift: Drift) -> list[w.Write]:
    """The writes that end the turn of a PR that has not merged. It may lack a review that never comes."""
    if ours.marker and drift.target_has_moved:
        # Its auto-merge is off by now, and it goes back into the line.
        return noting(ours, replace(ours.marker, awaits_auto_merge=True, has_turn=False))
    return [w.DisableAutoMerge(ours.branch), w.AddComment(ours.branch, _GAVE_WAY)] if drift.is_idle else []


def _is_in_line(ours: OurPull, drift: Drift, room: Room) -> bool:
    """Whether only its turn, and perhaps a build on the tip, stand between the PR and its merge."""
    if not (ours.marker and ours.marker.awaits_auto_merge) or ours.ownership != Ownership.REACTOR or ours.is_merging:
        return False
    if ours.is_held_by_a_person or (ours.counts_as_draft and not room.has(draft=False)):
        return False
    return drift.ci == Verdict.PASSED or not (ours.waits_for_ci or drift.has_news_from_ci)


def urgent_writes(ours: OurPull, *, target_has_moved: bool, settings: Settings) -> list[w.Write]:
    """What cannot wait for a run that may take an hour: a PR must not merge on, or wait for, a verdict in vain."""
    if ours.pull and ours.waits_for_ci and ours.ownership == Ownership.PERSON:
        return [w.AddComment(ours.branch, _LET_GO)]
    if ours.pull is None or not ours.pull.auto_merge or settings.pull_request.auto_merge == "no" or not ours.marker:
        return []
    if ours.ownership == Ownership.PERSON:
        return [w.DisableAutoMerge(ours.branch, once_because=_AUTO_MERGE_OFF)]
    return [w.DisableAutoMerge(ours.branch)] if target_has_moved and ours.ownership == Ownership.REACTOR else []


def tidying(
    open_pulls: Sequence[OurPull], idle: Mapping[Branch, CommitId], ended: Sequence[PullRequest]
) -> list[w.Write]:
    """Deletes the `idle` branches that have merged as they are, and closes bisections whose PR has ended."""
    merged = {pull.head: pull.head_sha for pull in ended if pull.merged and idle.get(pull.head) == pull.head_sha}
    writes: list[w.Write] = [w.DeleteBranch(branch, tip) for branch, tip in merged.items()]
    in_use = {probe_branch(each.branch) for each in open_pulls}
    for each in open_pulls:
        if each.kind == BranchKind.PROBE and each.branch not in in_use and not each.holds_a_persons_work:
            writes += closing(each, "Closed, because the PR that this belongs to has ended.", deletes_branch=True)
    return writes
