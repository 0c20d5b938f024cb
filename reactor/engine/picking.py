"""Applies a plan's steps one after another, in memory."""

from collections.abc import Callable, MutableMapping

from msgspec.structs import replace

from reactor import limits
from reactor.engine.resolving import Resolving
from reactor.engine.run import Run
from reactor.errors import ReactorError
from reactor.git.runner import GitError
from reactor.model import Change, Commit, Merge, PickOutcome, State, TreeId
from reactor.pick.origins import builds_on, undoes
from reactor.pick.prerequisites import PrerequisiteSearch
from reactor.pick.source import Source
from reactor.plan.plan import Hold, Policy
from reactor.plan.series import NEEDLESS, NEEDLESS_TO_A_TOOL, Pick, Series
from reactor.render.text import some
from reactor.resolve.resolution import ResolvedBy
from reactor.settings.patterns import matcher
from reactor.settings.schema import Settings
from reactor.storage import digest

# Each step's picks, by a digest of all that they depend on. It only saves time.
PickCache = MutableMapping[str, tuple[Pick, ...]]
# Told of each step as it starts: its number from 0, and its name.
StepProgress = Callable[[int, str], None]

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_POINTER_BYTES = 1024
_STUCK = (PickOutcome.CONFLICT, PickOutcome.BLOCKED, PickOutcome.ERROR)


class _StopError(Exception):
    """A pick waits for a person."""

    def __init__(self, pick: Pick) -> None:
        self.pick = pick


class Picking:
    """One replay of a run whose steps are picks."""

    def __init__(self, run: Run, source: Source, settings: Settings, resolving: Resolving, cache: PickCache) -> None:
        self._run = run
        self._plan = plan = run.plan
        self._source = source
        self._repo = source.repo
        self._picker = source.picker(plan.base)
        self._settings = settings
        self._resolving = resolving
        self._cache = cache
        self._picks: list[Pick] = []
        self._tree = plan.base_tree
        self._held = dict(plan.held)
        self._barrier: Hold | None = None
        # What a person has asked for comes first, so no conflict before it pauses.
        self._awaited = set(run.requested)
        self._context = digest(plan.base, plan.policy, plan.source, plan.options.resolve, settings, plan.held)

    def series(self, on_step: StepProgress) -> Series:
        stop = None
        try:
            for number, change in enumerate(self._plan.steps):
                on_step(number, change.name)
                self._add(self._picks_of(change))
        except _StopError as stopped:
            stop = stopped.pick
        picks = (*self._picks, stop) if stop else tuple(self._picks)
        return Series(picks, self._tree, stop, frozenset(self._resolving.wanted))

    def _add(self, picks: tuple[Pick, ...]) -> None:
        self._picks += picks
        self._tree = picks[-1].tree
        for pick in picks:
            self._awaited.discard(pick.commit.sha)
            if pick.is_left_out:
                # One that only waits for an open PR holds others up in the same way as that PR.
                hold = Hold(pick.change.name, State.LEFT_OUT if pick.is_recorded else State.OPEN)
                self._held[pick.commit.sha] = hold
                self._context = digest(self._context, pick.commit.sha, hold)
                if self._barrier is None and self._is_barrier(pick.commit):
                    self._barrier = Hold(pick.change.name, State.LEFT_OUT)

    def _is_barrier(self, commit: Commit) -> bool:
        barrier = self._settings.paths.barrier
        if self._plan.policy != Policy.CATCH_UP or not barrier:
            return False
        paths = [change.path for change in self._repo.changes_of(commit)]
        return any(map(matcher(barrier), [*paths, *map(self._picker.fork_path, paths)]))

    def _picks_of(self, change: Change) -> tuple[Pick, ...]:
        barrier = self._plan.barred.get(change.sha) or self._barrier
        if barrier and change.sha not in self._plan.present:
            reason = f"it follows the barrier {barrier}"
            return tuple(
                replace(pick, is_recorded=False) for pick in self._left_out(change, PickOutcome.BLOCKED, reason)
            )
        if skip := self._run.skips.get(change.sha):
            return self._left_out(change, skip.outcome, skip.reason)
        if known := self._cache.get(self._key(change)):
            return known
        wanted = len(self._resolving.wanted)
        picks = self._attempt_all(change)
        if len(self._resolving.wanted) == wanted:
            self._cache[self._key(change)] = picks
        return picks

    def _key(self, change: Change) -> str:
        run, resolving = self._run, self._resolving
        inputs = [
            (
                commit.sha,
                self._plan.present.get(commit.sha),
                resolving.answers.get(commit.sha),
                resolving.fixups.get(commit.sha),
                run.retries.get(commit.sha),
                run.needless.get(commit.sha),
                commit.sha in run.requested,
                commit.sha in run.pauses and not self._awaited,
            )
            for commit in change.commits
        ]
        return digest(self._context, self._tree, change.pr, change.prerequisite, change.title, inputs)

    def _attempt_all(self, change: Change) -> tuple[Pick, ...]:
        """A bundle takes a change whole or not at all. Anything else goes no further than its first conflict."""
        picks: list[Pick] = []
        for commit in change.commits:
            tree = picks[-1].tree if picks else self._tree
            pick = Pick(change=change, commit=commit, outcome=PickOutcome.PRESENT, before=tree, tree=tree)
            if stuck := next((each for each in (*self._picks, *picks) if each.is_taken and each.conflicts), None):
                picks.append(replace(pick, outcome=PickOutcome.BLOCKED, reason=f"it follows {stuck.name}"))
                continue
            try:
                pick = self._attempt(pick)
            except _StopError:
                self._picks += picks
                self._tree = tree
                raise
            if self._plan.leaves_out and pick.outcome in _STUCK:
                return self._left_out(change, PickOutcome.BLOCKED, f"it is one change with {commit.sha[:12]}", pick)
            picks.append(pick)
        return tuple(picks)

    def _left_out(
        self, change: Change, outcome: PickOutcome, reason: str, cause: Pick | None = None
    ) -> tuple[Pick, ...]:
        tree = self._tree
        return tuple(
            replace(cause, before=tree, tree=tree, is_taken=False, resolutions=(), fixups=())
            if cause and cause.commit.sha == commit.sha
            else Pick(change=change, commit=commit, outcome=outcome, before=tree, tree=tree, reason=reason)
            for commit in change.commits
        )

    def _attempt(self, pick: Pick) -> Pick:
        """In a bundle, one pick that git or a limit refuses does not end the others."""
        try:
            return self._pick(pick)
        except ReactorError as error:
            if not self._plan.leaves_out or not (isinstance(error, GitError) or error.code in ("lfs", "limit")):
                raise
            return replace(pick, outcome=PickOutcome.ERROR, reason=error.message)

    def _pick(self, untaken: Pick) -> Pick:
        commit, plan = untaken.commit, self._plan
        if commit.sha in plan.present:
            return replace(untaken, reason=plan.present[commit.sha])
        size = len(commit.message.encode(errors="replace"))
        limits.refuse_above(limits.MESSAGE_BYTES, size, f"The message of {commit.name} in bytes", "Pick it by hand.")
        untaken = replace(untaken, dropped=tuple(change.path for change in self._picker.dropped(commit)))
        if self._picker.is_excluded(commit):
            return replace(untaken, outcome=PickOutcome.EXCLUDED, reason="paths.exclude leaves nothing of it")
        merge = self._picker.apply(untaken.before, commit)
        if waiting := self._waiting_for_what_it_undoes(untaken, merge):
            return waiting
        if not merge.conflicts and merge.tree == untaken.before:
            return replace(untaken, reason="picking it changes nothing")
        refuse_lfs(self._source, untaken, TreeId(merge.tree))
        pick = self._resolving.resolve(untaken, merge)
        is_requested = commit.sha in self._run.requested
        if is_requested and (merge.conflicts or (plan.leaves_out and len(pick.change.commits) == 1)):
            raise _StopError(self._with_needs(replace(pick, raw=pick.raw or merge)))
        if pick.conflicts and commit.sha in self._run.needless:
            return replace(untaken, reason=self._run.needless[commit.sha], raw=pick.raw, usage=pick.usage)
        if not pick.conflicts and pick.tree == pick.before:
            reason = NEEDLESS if pick.resolved_by == ResolvedBy.HAND else NEEDLESS_TO_A_TOOL
            return replace(untaken, reason=reason, raw=pick.raw, usage=pick.usage)
        return self._unresolved(pick) if pick.conflicts else self._resolving.fix_up(pick)

    def _waiting_for_what_it_undoes(self, pick: Pick, merge: Merge) -> Pick | None:
        """A revert or a fix of a left-out commit may change nothing today. The fork needs it once it takes that one."""
        if not self._held or pick.commit.sha in self._run.requested:
            return None
        if undone := [sha for sha, revert in self._plan.reverts.items() if revert.sha == pick.commit.sha]:
            verb = "reverts"
        elif merge.conflicts:
            return None
        else:
            verb, undone = "mends", sorted(undoes(self._picker, pick.commit, pick.before, merge.tree))
        holds = [self._held[sha] for sha in undone if sha in self._held]
        # What the fork will never take needs no mending, and the rest of the pick may well be wanted.
        if verb == "mends":
            holds = [hold for hold in holds if hold.state != State.WONT_PORT]
        return _blocked(pick, verb, holds) if holds else None

    def _unresolved(self, pick: Pick) -> Pick:
        sha = pick.commit.sha
        is_by_hand = sha in self._run.resolved_by_hand
        pick = self._with_needs(pick)
        if not is_by_hand and (holds := [self._held[each.sha] for each in pick.needs if each.sha in self._held]):
            others = [each.name for each in pick.needs if each.sha not in self._held]
            return _blocked(pick, "needs", holds, others)
        if sha in self._run.pauses and not self._awaited.difference(c.sha for c in pick.change.commits):
            raise _StopError(pick)
        if pick.needs:
            return replace(pick, reason=f"{pick.reason}; it needs {some((each.name for each in pick.needs), 40)}")
        return pick

    def _with_needs(self, pick: Pick) -> Pick:
        """For a bundle. The planner has done this for anything else."""
        if not self._plan.leaves_out or not pick.conflicts:
            return pick
        arrived = {each.commit.sha for each in self._picks if not each.is_left_out}
        missing = [commit for commit in self._plan.missing if commit.sha not in arrived]
        # The search is slow, and it finds nothing where the fork alone wrote the conflicting lines.
        shas = {commit.sha for commit in missing}
        if shas.isdisjoint(builds_on(self._picker, pick.commit, pick.conflicts, among=shas)):
            return pick
        most = self._settings.prerequisites.max_candidates
        search = PrerequisiteSearch(self._picker, missing, most, assume_resolved=frozenset(self._held))
        return replace(pick, needs=tuple(search.find(pick.before, [pick.commit]) or ()))


def refuse_lfs(source: Source, pick: Pick, tree: TreeId) -> None:
    """The pointer alone would leave the fork with a file that nobody can check out."""
    if source.is_fork:
        return
    repo = source.repo
    for change in repo.changes(pick.before, tree):
        blob = change.new
        is_small = blob is not None and blob.is_regular and 0 < repo.size(blob) < _LFS_POINTER_BYTES
        if blob and is_small and repo.content(blob).startswith(_LFS_POINTER):
            raise ReactorError(
                "lfs",
                f"{pick.name} brings the Git LFS file {change.path}, and Reactor does not copy LFS objects.",
                remedy="Pick it by hand with git-lfs, or add the file to paths.exclude.",
            )


def _blocked(pick: Pick, verb: str, holds: list[Hold], others: list[str] | None = None) -> Pick:
    names = [*map(str, dict.fromkeys(holds)), *(others or ())]
    return replace(
        pick,
        outcome=PickOutcome.BLOCKED,
        reason=f"it {verb} {', and '.join(names)}",
        is_recorded=any(hold.state != State.OPEN for hold in holds),
    )
