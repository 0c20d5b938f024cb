"""Reviews the picks that applied: what each changes, and why it may be wrong."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from reactor.git.runner import GitError
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, CommitId, PickOutcome, State
from reactor.pick.names import MissingName, missing_names
from reactor.pick.review import doubled_changes, review_clean_pick, review_merge
from reactor.pick.route import Leg, Route
from reactor.plan.choosing import whole_changes
from reactor.plan.picking import barrier_files
from reactor.plan.plan import MergePlan, Plan
from reactor.plan.series import Action, Pick, Series
from reactor.render.text import some
from reactor.resolve.resolution import ResolvedBy
from reactor.workspace import Target


def reviewed(target: Target, plan: Plan, series: Series) -> Series:
    """The series, with what each taken pick changes, and its reasons for a draft."""
    arrived = {pick.commit.sha for pick in series.picks if not pick.is_left_out}

    def review(pick: Pick) -> Pick:
        picker = target.source.picker(plan.base)
        paths = tuple(change.path for change in target.fork.repo.changes(pick.before, pick.tree))
        barriers = barrier_files(picker, paths, target.settings.paths.barrier)
        pick = replace(pick, paths=paths, barrier_files=tuple(sorted(barriers)))
        if isinstance(plan, MergePlan):
            return replace(pick, cautions=_merge_cautions(target, plan, pick) if pick.action == Action.MERGE else ())
        return pick if pick.action == Action.REVERT else replace(pick, cautions=_cautions(target, plan, pick, arrived))

    return replace(series, picks=tuple(review(pick) if pick.is_taken else pick for pick in series.picks))


def _merge_cautions(target: Target, plan: MergePlan, pick: Pick) -> tuple[str, ...]:
    found = [*_cut_in_two(target, plan, pick), *_kept_despite_a_revert(plan, pick)]
    if pick.outcome != PickOutcome.CLEAN:
        return tuple(found)
    picker = target.source.picker(plan.base)
    route = Route(picker, plan.base, pick.route)
    unwanted = {each.commit.sha for each in plan.unwanted}
    try:
        for leg in (*route.legs, Leg(route.head(), pick.commit, (pick.raw or pick).tree)):
            found += review_merge(picker, leg)
            if unwanted:
                patch, before = picker.as_one_commit(leg.commit, leg.head), picker.repo.tree_of(leg.head)
                missing = [
                    each for each in missing_names(picker, patch, before, leg.tree) if each.commit.sha in unwanted
                ]
                found += _uses_of("The merge", missing, dict.fromkeys(each.commit for each in missing))
    except GitError as error:
        found.append(f"The merge could not be compared with upstream's changes: {error.message}")
    return tuple(dict.fromkeys(found))


def _kept_despite_a_revert(plan: MergePlan, pick: Pick) -> Iterator[str]:
    """The early picks that upstream has reverted, and that the merge could not make a step at."""
    merged = {commit.sha for commit in plan.commits[: plan.commits.index(pick.commit) + 1]}
    stepped_at = {waypoint.sha for waypoint in pick.route}
    for sha, revert in plan.findings.reverts.items():
        if sha in plan.picked and revert.sha in merged and sha not in stepped_at:
            yield f"The target picked {sha[:12]} early, and {revert.name} reverts it. Check that it is gone."


def _cut_in_two(target: Target, plan: MergePlan, pick: Pick) -> tuple[str, ...]:
    """The caution for a merge that had to stop between the commits of one upstream PR."""
    if pick.commit == plan.commits[-1]:
        return ()
    following = plan.commits[plan.commits.index(pick.commit) + 1]
    change = next(whole_changes(target.source, [pick.commit, following]))
    return (f"The merge ends inside upstream's {change.name}, and lacks its rest.",) * (following in change.commits)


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
    return (*found, *_uses_of(pick.name, missing, origins))


def _uses_of(user: str, missing: Sequence[MissingName], origins: Iterable[Commit]) -> Iterator[str]:
    for origin in origins:
        names = some(dict.fromkeys(each.name for each in missing if each.commit.sha == origin.sha), 3)
        yield f"{user} uses {names}, which came with {origin.name}, and the target lacks that."


def _lacked(target: Target, plan: Plan, commits: Iterable[Commit]) -> list[Commit]:
    """Those of upstream's commits that have not landed on the target."""
    if plan.policy.leaves_out or not (commits := list(commits)):
        missing = {commit.sha for commit in plan.findings.missing}
        return [commit for commit in commits if commit.sha in missing]
    ledger = Ledger(target.fork, target.source, target.name, commits)
    return [commit for commit in commits if ledger.entry(commit).state != State.LANDED]
