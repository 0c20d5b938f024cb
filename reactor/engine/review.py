"""Finds the picks that applied, and yet may be wrong."""

from collections.abc import Iterable

from msgspec.structs import replace

from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, CommitId, PickOutcome, State
from reactor.pick.names import missing_names
from reactor.pick.review import doubled_changes, review_clean_pick, review_merge
from reactor.plan.choosing import whole_changes
from reactor.plan.picking import barrier_files
from reactor.plan.plan import MergePlan, Plan
from reactor.plan.series import Action, Pick, Series
from reactor.render.text import some
from reactor.resolve.resolution import ResolvedBy
from reactor.workspace import Target


def reviewed(target: Target, plan: Plan, series: Series) -> Series:
    """The series, with the files that each taken pick changes and its reasons for a draft."""
    arrived = {pick.commit.sha for pick in series.picks if not pick.is_left_out}

    def review(pick: Pick) -> Pick:
        paths = tuple(change.path for change in target.fork.repo.changes(pick.before, pick.tree))
        barriers = barrier_files(target.source.picker(plan.base), paths, target.settings.paths.barrier)
        pick = replace(pick, paths=paths, barrier_files=tuple(sorted(barriers)))
        if isinstance(plan, MergePlan):
            return replace(pick, cautions=_cut_in_two(target, plan, pick) + _misplaced(target, plan, pick))
        return pick if pick.action == Action.REVERT else replace(pick, cautions=_cautions(target, plan, pick, arrived))

    return replace(series, picks=tuple(review(pick) if pick.is_taken else pick for pick in series.picks))


def _cut_in_two(target: Target, plan: MergePlan, pick: Pick) -> tuple[str, ...]:
    """The caution for a merge that had to stop between the commits of one upstream PR."""
    if pick.action != Action.MERGE or pick.commit == plan.commits[-1]:
        return ()
    following = plan.commits[plan.commits.index(pick.commit) + 1]
    change = next(whole_changes(target.source, [pick.commit, following]))
    return (f"The merge ends inside upstream's {change.name}, and lacks its rest.",) * (following in change.commits)


def _misplaced(target: Target, plan: MergePlan, pick: Pick) -> tuple[str, ...]:
    if pick.action != Action.MERGE or pick.outcome != PickOutcome.CLEAN:
        return ()
    try:
        return review_merge(target.source.picker(plan.base), pick.commit, pick.before, (pick.raw or pick).tree)
    except GitError as error:
        return (f"The merge could not be compared with upstream's changes: {error.message}",)


def _cautions(target: Target, plan: Plan, pick: Pick, arrived: set[CommitId]) -> tuple[str, ...]:
    if pick.conflicts or pick.resolved_by == ResolvedBy.HAND:
        return ()
    picker = target.source.picker(plan.base)
    found: list[str] = []
    try:
        if pick.outcome == PickOutcome.CLEAN:
            found += review_clean_pick(picker, pick.commit, pick.before, pick.raw.tree if pick.raw else pick.tree)
        else:
            found += doubled_changes(picker, pick.commit, pick.before, pick.tree)
        missing = missing_names(picker, pick.commit, pick.before, pick.tree)
        origins = _lacked(
            target, plan, dict.fromkeys(each.commit for each in missing if each.commit.sha not in arrived)
        )
    except GitError as error:
        return (*found, f"{pick.name} could not be compared with upstream's patch: {error.message}")
    for origin in origins:
        names = some(dict.fromkeys(each.name for each in missing if each.commit.sha == origin.sha), 3)
        found.append(f"{pick.name} uses {names}, which came with {origin.name}, and the target lacks that.")
    return tuple(found)


def _lacked(target: Target, plan: Plan, commits: Iterable[Commit]) -> list[Commit]:
    """Those of upstream's commits that have not landed on the target."""
    if plan.policy.leaves_out or not (commits := list(commits)):
        missing = {commit.sha for commit in plan.findings.missing}
        return [commit for commit in commits if commit.sha in missing]
    ledger = Ledger(target.fork, target.source, target.name, commits)
    return [commit for commit in commits if ledger.entry(commit).state != State.LANDED]
