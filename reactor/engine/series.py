"""Replays a run's plan and inputs into a series."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.merge import Merging
from reactor.engine.resolving import Resolving, StopError, Toolbox
from reactor.engine.run import Run, Tools
from reactor.model import Change, Commit, CommitId, Merge, PickOutcome, Progress, TreeId
from reactor.pick.origins import builds_on
from reactor.pick.prerequisites import PrerequisiteSearch
from reactor.plan.choosing import whole_changes
from reactor.plan.picking import Picking
from reactor.plan.plan import MergePlan
from reactor.plan.request import Policy
from reactor.plan.series import Action, Emptied, Pick, Series, key_of
from reactor.render.text import some
from reactor.resolve.resolution import ResolvedBy
from reactor.storage import digest
from reactor.workspace import Target

#: Each step's picks, by a digest of all that they depend on. It only saves time.
PickCache = dict[str, tuple[Pick, ...]]

_NO_TOOLS = Tools(here=frozenset())
# A shorter series is over before a bar could be read.
_STEPS_FOR_A_BAR = 10


class Replayed(Struct, frozen=True):
    # With the answers that the resolvers and fixups gave on the way.
    run: Run
    series: Series
    # The last pick waits for a person, and later steps were not tried.
    has_stopped: bool = False
    # The resolvers and fixups that have work here, and could not run in this process.
    wanted: frozenset[ResolvedBy] = frozenset()


class Replayer:
    def __init__(self, target: Target, toolbox: Toolbox, cache: PickCache, progress: Progress) -> None:
        self._target = target
        self._toolbox = toolbox
        self._cache = cache
        self._progress = progress

    def replay(self, run: Run) -> Replayed:
        return self._replay(run, self._toolbox)

    def outline(self, run: Run) -> Replayed:
        """The series as far as the run's own inputs tell, with no resolver and no fixup at work."""
        return replace(self._replay(run, replace(self._toolbox, tools=_NO_TOOLS)), wanted=frozenset())

    def merged_changes(self, run: Run, count: int) -> list[Change]:
        """The first so many steps of a merge, with the commits of each upstream PR as one change."""
        commits = run.plan.commits[:count]
        wholes = whole_changes(self._target.source, commits)
        return [replace(whole, commits=tuple(each for each in whole.commits if each in commits)) for whole in wholes]

    def merged_tree(self, run: Run, count: int) -> TreeId | None:
        """What a merge of the run's first so many steps gives, if that is clean."""
        assert isinstance(run.plan, MergePlan)
        return Merging(run.plan, self._target.source, self.resolving(run)).tree_up_to(count)

    def resolving(self, run: Run) -> Resolving:
        return Resolving(run, self._target, self._toolbox, self._progress)

    def _replay(self, run: Run, toolbox: Toolbox) -> Replayed:
        total = len(run.plan.steps)

        def on_step(done: int, step: Change) -> None:
            if total >= _STEPS_FOR_A_BAR:
                self._progress(f"Trying {step.name}", done=done, total=total)

        resolving, has_stopped = Resolving(run, self._target, toolbox, self._progress), False
        try:
            if isinstance(run.plan, MergePlan):
                series = Merging(run.plan, self._target.source, resolving).series(on_step)
            else:
                picking = _RunPicking(run, self._target, resolving, self._cache)
                for number, step in enumerate(run.plan.steps):
                    on_step(number, step)
                    picking.take(step)
                series = picking.series
        except StopError as stop:
            series, has_stopped = Series(stop.picks, stop.picks[-1].before), True
        return Replayed(replace(run, inputs=resolving.inputs), series, has_stopped, frozenset(resolving.wanted))


class _RunPicking:
    """The picking loop with a run's inputs: its skips, its resolutions, and its stops for a person."""

    def __init__(self, run: Run, target: Target, resolving: Resolving, cache: PickCache) -> None:
        self._plan = plan = run.plan
        self._settings = settings = target.settings
        self._resolving = resolving
        self._cache = cache
        barrier = settings.paths.barrier if plan.policy == Policy.CATCH_UP else ()
        undo = partial(plan.patch_of, target.source.picker(plan.base), plan.action)
        self._picking = Picking(
            target.source,
            plan.base,
            plan.findings,
            leaves_out=plan.policy.leaves_out,
            barrier=barrier,
            undo=undo if plan.action == Action.REVERT else None,
        )
        # The reverts that are left out together with the conflicting commits that they undo.
        self._cancelling: dict[CommitId, Commit] = {}
        # What a person has asked for comes first, so no conflict before it pauses.
        self._awaited = set(run.inputs.requested.intersection(plan.wanted))
        reverts = {sha: revert.sha for sha, revert in plan.findings.reverts.items()}
        self._context = digest(plan.base, plan.policy, plan.options.resolve, settings, plan.findings.held, reverts)

    @property
    def series(self) -> Series:
        return self._picking.series

    def take(self, step: Change) -> None:
        picks = self._picking.behind_a_barrier(step) or self._picks_of(step)
        self._picking.add(picks)
        for pick in picks:
            if pick.outcome == PickOutcome.EXCLUDED and pick.raw:
                self._cancelling[self._plan.findings.cancelled_by[pick.commit.sha].sha] = pick.commit
        self._awaited.difference_update(pick.key for pick in picks)
        if left_out := [(pick.key, pick.is_recorded) for pick in picks if pick.is_left_out]:
            self._context = digest(self._context, left_out)

    def _picks_of(self, step: Change) -> tuple[Pick, ...]:
        inputs = self._resolving.inputs
        skip = inputs.skips.get(step.sha)
        if skip and step.sha not in self._plan.findings.present:
            picks = self._picking.left_out(step, skip.outcome, skip.reason)
            return tuple(replace(pick, decision=skip.decision) for pick in picks)
        if undone := self._cancelling.get(step.sha):
            return self._picking.left_out(
                step, PickOutcome.EXCLUDED, f"it reverts {undone.name}, which is left out too"
            )
        if pull := self._plan.findings.taken_over.get(step.sha):
            return self._picking.waiting(step, f"PR {pull} holds it by now")
        if known := self._cache.get(self._cache_key(step)):
            return known
        wanted = len(self._resolving.wanted)
        insists = any(commit.sha in inputs.requested or inputs.by_hand(commit.sha) for commit in step.commits)
        picks = self._picking.attempt(step, self._settle, insists=insists)
        if len(self._resolving.wanted) == wanted:
            self._cache[self._cache_key(step)] = picks
        return picks

    def _cache_key(self, step: Change) -> str:
        inputs, findings = self._resolving.inputs, self._plan.findings
        own = [
            (
                [
                    table.get(key)
                    for table in (inputs.answers, inputs.precedents, inputs.rivals, inputs.fixups, inputs.retries)
                ],
                (
                    key,
                    findings.present.get(sha),
                    key in inputs.requested,
                    self._revert_of(sha),
                    findings.landed_as.get(sha),
                ),
                inputs.pauses_at(key) and not self._awaited,
            )
            for sha, key in ((commit.sha, key_of(self._plan.action, commit.sha)) for commit in step.commits)
        ]
        is_stuck = any(pick.is_taken and pick.conflicts for pick in self._picking.picks[-1:])
        return digest(self._context, self._picking.tree, step.pr, step.prerequisite, step.title, is_stuck, own)

    def _settle(self, untaken: Pick, merge: Merge) -> Pick:
        if merge.conflicts and (revert := self._revert_of(untaken.commit.sha)) and self._undoes(revert, untaken.commit):
            reason = f"it conflicts, and upstream reverts it in {revert.name}, which is left out too"
            return replace(untaken, outcome=PickOutcome.EXCLUDED, reason=reason, raw=merge)
        pick = self._resolving.resolve(untaken, merge)
        # A person may also ask for a clean pick of a bundle, to edit it or to leave it out.
        can_be_shown = bool(merge.conflicts) or (self._plan.policy.leaves_out and len(pick.change.commits) == 1)
        if pick.is_contested or (pick.key in self._resolving.inputs.requested and can_be_shown):
            raise self._stop(self._with_needs(replace(pick, raw=pick.raw or merge)))
        if pick.conflicts:
            return self._unresolved(self._with_needs(pick))
        if pick.tree == pick.before:
            emptied = pick.emptied or (Emptied.BY_HAND if pick.resolved_by == ResolvedBy.HAND else Emptied.BY_A_TOOL)
            return replace(untaken, reason=emptied.reason, emptied=emptied, raw=pick.raw, usage=pick.usage)
        return self._resolving.fix_up(pick)

    def _revert_of(self, sha: CommitId) -> Commit | None:
        """The later step that makes this commit's conflict moot, unless a person asked for either or settled it."""
        inputs, revert = self._resolving.inputs, self._plan.findings.cancelled_by.get(sha)
        if revert is None or revert.sha in inputs.skips:
            return None
        return None if any(key in inputs.requested or inputs.by_hand(key) for key in (sha, revert.sha)) else revert

    def _undoes(self, revert: Commit, commit: Commit) -> bool:
        """Whether the revert takes all of the commit back, and does nothing else."""
        picker = self._picking.picker
        before, after = map(picker.repo.tree_of, picker.as_the_fork_sees(revert))
        return picker.apply(before, picker.inverse(commit)) == Merge(after)

    def _unresolved(self, pick: Pick) -> Pick:
        inputs, held = self._resolving.inputs, self._picking.held
        if not inputs.by_hand(pick.key) and (holds := [each.sha for each in pick.needs if each.sha in held]):
            return self._picking.blocked(pick, "needs", holds, [each for each in pick.needs if each.sha not in held])
        if inputs.pauses_at(pick.key) and not self._awaited.difference(each.sha for each in pick.change.commits):
            raise self._stop(pick)
        if pick.needs:
            return replace(pick, reason=f"{pick.reason}; it needs {some((each.name for each in pick.needs), 40)}")
        return pick

    def _stop(self, pick: Pick) -> StopError:
        return StopError((*self._picking.picks, pick))

    def _with_needs(self, pick: Pick) -> Pick:
        """For a bundle, the pick with its missing prerequisites. The planner has found them for anything else."""
        if not self._plan.policy.leaves_out or not pick.conflicts:
            return pick
        picking = self._picking
        missing = _still_missing(self._plan.findings.missing, picking.picks, pick)
        # The search is slow, and it finds nothing where the fork alone wrote the conflicting lines.
        shas = {commit.sha for commit in missing}
        if shas.isdisjoint(builds_on(picking.picker, pick.commit, pick.conflicts, among=shas)):
            return pick
        most = self._settings.prerequisites.max_candidates
        search = PrerequisiteSearch(picking.picker, missing, most, assume_resolved=frozenset(picking.held))
        return replace(pick, needs=tuple(search.find(pick.before, [pick.commit]) or ()))


def _still_missing(missing: Sequence[Commit], earlier: Sequence[Pick], pick: Pick) -> list[Commit]:
    arrived = {each.commit.sha for each in earlier if not each.is_left_out}
    arrived.update(commit.sha for commit in pick.change.commits)
    return [commit for commit in missing if commit.sha not in arrived]
