"""Tells a person where a series has stopped, why, and what waits on that pick."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from reactor.engine.inputs import Skip
from reactor.ledger.entry import Entry
from reactor.model import Commit, CommitId, State
from reactor.pick.origins import building_on
from reactor.plan.picking import is_barrier
from reactor.plan.plan import Plan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Pick
from reactor.resolve.brief import fork_causes
from reactor.resolve.resolution import Task
from reactor.resolve.short_brief import brief_for_a_person
from reactor.workspace import Target


class Stop(Struct, frozen=True, kw_only=True):
    pick: Pick
    # From 1.
    position: int
    total: int
    # The fork's commits that wrote the other side, and the upstream commits that it lacks.
    causes: tuple[Commit, ...]
    missing: tuple[Commit, ...]
    # What people have said of the missing ones, where they have.
    reasons: Mapping[CommitId, str]
    waiting: tuple[Commit, ...]
    brief: Path


def why_missing(entry: Entry, skip: Skip | None) -> str:
    """What became of a commit that a stop needs: in the series itself, or else by the ledger. Empty if nothing has."""
    if skip:
        return f"{skip.decision or State.LEFT_OUT}: {skip.reason}"
    reason = entry.evidence.reason if entry.evidence else ""
    return "" if entry.state == State.PENDING else ": ".join(filter(None, (entry.state, reason)))


def describe_stop(
    target: Target, plan: Plan, pick: Pick, task: Task, reasons: Mapping[CommitId, str], brief: Path
) -> Stop:
    """Also writes the brief."""
    picker, commits = target.source.picker(plan.base), plan.commits
    causes = fork_causes(picker, task)
    brief.parent.mkdir(exist_ok=True)
    brief.write_text(brief_for_a_person(picker, task, causes, reasons), encoding="utf-8", errors="replace")
    position = commits.index(pick.commit) + 1 if pick.action == Action.PICK and pick.commit in commits else len(commits)
    later = commits[position:]
    holds_all = plan.policy == Policy.CATCH_UP and is_barrier(picker, pick.commit, target.settings.paths.barrier)
    return Stop(
        pick=pick,
        position=position,
        total=len(commits),
        causes=tuple(causes),
        missing=task.missing,
        reasons=reasons,
        waiting=tuple(later if holds_all else building_on(picker, pick.commit, later)),
        brief=brief,
    )
