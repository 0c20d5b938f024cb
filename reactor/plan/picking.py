"""The one loop that applies changes to a tree in memory. Runs, the choice of a catch-up and `status` all use it."""

from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from reactor import limits
from reactor.errors import ReactorError
from reactor.git.runner import GitError
from reactor.model import Change, Commit, CommitId, Merge, PickOutcome, State, TreeId
from reactor.pick.origins import undoes
from reactor.pick.picker import Picker
from reactor.pick.source import Source
from reactor.plan.plan import Findings, Hold
from reactor.plan.series import Action, Pick, Series, conflict_reason
from reactor.resolve.resolution import Resolution
from reactor.settings.patterns import matcher

#: Finishes a pick from what git made of it. This is where callers differ: in who may resolve a conflict.
Settle = Callable[[Pick, Merge], Pick]

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_LFS_POINTER_BYTES = 1024
_STUCK = (PickOutcome.CONFLICT, PickOutcome.BLOCKED, PickOutcome.ERROR)


class Picking:
    """A series in the making. `attempt` tries the next change, and `add` keeps the result."""

    def __init__(
        self,
        source: Source,
        base: CommitId,
        findings: Findings,
        *,
        leaves_out: bool,
        barrier: tuple[str, ...] = (),
        undo: Callable[[Commit], Commit] | None = None,
    ) -> None:
        """With `leaves_out`, a change that cannot be had whole is left out. Else it ends at its first conflict.

        Nothing is taken after a left-out commit that touches the paths in `barrier`. With `undo`, the commits
        are reverted, by the patches that it gives.
        """
        self.picker = source.picker(base)
        self.tree = source.repo.tree_of(base)
        self.picks: list[Pick] = []
        #: The upstream commits that the series will lack, as far as it is known by now.
        self.held = dict(findings.held)
        self._source = source
        self._findings = findings
        self._leaves_out = leaves_out
        self._barrier_paths = barrier
        self._undo = undo
        self._barrier: Hold | None = None

    @property
    def series(self) -> Series:
        return Series(tuple(self.picks), self.tree)

    def attempt(self, change: Change, settle: Settle, *, insists: bool = False) -> tuple[Pick, ...]:
        """With `insists`, the change does not wait for a held commit that it reverts or mends."""
        if behind := self.behind_a_barrier(change):
            return behind
        picks: list[Pick] = []
        action = Action.REVERT if self._undo else Action.PICK
        for commit in reversed(change.commits) if self._undo else change.commits:
            tree = picks[-1].tree if picks else self.tree
            pick = Pick(
                change=change, commit=commit, outcome=PickOutcome.PRESENT, action=action, before=tree, tree=tree
            )
            if stuck := next((each for each in (*self.picks, *picks) if each.is_taken and each.conflicts), None):
                pick = replace(pick, outcome=PickOutcome.BLOCKED, reason=f"it follows {stuck.name}")
            else:
                pick = self._pick_or_error(pick, settle, insists=insists)
            if self._leaves_out and pick.outcome in _STUCK:
                return self._left_out_with(pick)
            picks.append(pick)
        return tuple(picks)

    def add(self, picks: Sequence[Pick]) -> None:
        self.picks += picks
        self.tree = picks[-1].tree
        for pick in picks:
            if not pick.is_left_out:
                self.held.pop(pick.commit.sha, None)
                continue
            # One that only waits for an open PR holds others up in the same way as that PR.
            state = pick.decision or (State.LEFT_OUT if pick.is_recorded else State.OPEN)
            self.held[pick.commit.sha] = Hold(pick.change.name, state)
            may_bar = self._barrier is None and state != State.WONT_PORT
            if may_bar and is_barrier(self.picker, pick.commit, self._barrier_paths):
                self._barrier = Hold(pick.change.name, pick.decision or State.LEFT_OUT)

    def left_out(self, change: Change, outcome: PickOutcome, reason: str) -> tuple[Pick, ...]:
        """The picks of a change that is not even tried."""
        return tuple(
            Pick(change=change, commit=commit, outcome=outcome, before=self.tree, tree=self.tree, reason=reason)
            for commit in change.commits
        )

    def behind_a_barrier(self, change: Change) -> tuple[Pick, ...]:
        """The picks of a change that has to wait for a barrier. Empty for any other change."""
        barrier = self._findings.barred.get(change.sha) or self._barrier
        if barrier is None or change.sha in self._findings.present:
            return ()
        return self.waiting(change, f"it follows the barrier {barrier}")

    def waiting(self, change: Change, reason: str) -> tuple[Pick, ...]:
        """The picks of a change that only waits its turn, so that the ledger is told nothing about it."""
        return tuple(replace(pick, is_recorded=False) for pick in self.left_out(change, PickOutcome.BLOCKED, reason))

    def blocked(self, pick: Pick, verb: str, held: Sequence[CommitId], others: Sequence[Commit] = ()) -> Pick:
        """The pick, left out because it needs, mends or reverts commits of which some are held."""
        holds = [self.held[sha] for sha in held]
        names = [*map(str, dict.fromkeys(holds)), *(commit.name for commit in others)]
        return replace(
            pick,
            outcome=PickOutcome.BLOCKED,
            reason=f"it {verb} {', and '.join(names)}",
            waits_for=(*held, *(commit.sha for commit in others)),
            is_recorded=any(hold.state != State.OPEN for hold in holds),
        )

    def _left_out_with(self, cause: Pick) -> tuple[Pick, ...]:
        """Leaves all of a change out, since one of its commits cannot be taken."""
        cause = replace(cause, before=self.tree, tree=self.tree, is_taken=False, resolutions=(), fixups=())
        others = self.left_out(cause.change, PickOutcome.BLOCKED, f"it is one change with {cause.commit.sha[:12]}")
        return tuple(
            cause
            if pick.commit == cause.commit
            else replace(pick, waits_for=(cause.commit.sha,), is_recorded=cause.is_recorded)
            for pick in others
        )

    def _pick_or_error(self, pick: Pick, settle: Settle, *, insists: bool) -> Pick:
        """In a bundle, one pick that git or a limit refuses does not end the others."""
        try:
            return self._pick(pick, settle, insists=insists)
        except ReactorError as error:
            if not self._leaves_out or not (isinstance(error, GitError) or error.code in ("lfs", "limit")):
                raise
            return replace(pick, outcome=PickOutcome.ERROR, reason=error.message)

    def _pick(self, pick: Pick, settle: Settle, *, insists: bool) -> Pick:
        commit = pick.commit
        if commit.sha in self._findings.present:
            return replace(pick, reason=self._findings.present[commit.sha])
        size = len(commit.message.encode(errors="replace"))
        limits.refuse_above(limits.MESSAGE_BYTES, size, f"The message of {commit.name} in bytes", "Pick it by hand.")
        patch = self._undo(commit) if self._undo else commit
        pick = replace(pick, dropped=tuple(change.path for change in self.picker.dropped(patch)))
        if self.picker.is_excluded(patch):
            return replace(pick, outcome=PickOutcome.EXCLUDED, reason="paths.exclude leaves nothing of it")
        if commit.sha in self._findings.claimed and not still_applies(self.picker, pick.before, patch):
            return replace(pick, reason=self._findings.claimed[commit.sha])
        merge = self.picker.apply(pick.before, patch)
        if self.held and not insists and (waiting := self._waiting_for_what_it_undoes(pick, merge)):
            return waiting
        if merge == Merge(pick.before):
            return replace(pick, reason=f"{'reverting' if self._undo else 'picking'} it changes nothing")
        refuse_lfs(self._source, pick, merge.tree)
        return settle(pick, merge)

    def _waiting_for_what_it_undoes(self, pick: Pick, merge: Merge) -> Pick | None:
        """A revert or a fix of a held commit may change nothing today, and be needed once that commit lands."""
        reverted = [sha for sha, revert in self._findings.reverts.items() if revert.sha == pick.commit.sha]
        if held := [sha for sha in reverted if sha in self.held]:
            return self.blocked(pick, "reverts", held)
        if reverted or merge.conflicts:
            return None
        mended = sorted(undoes(self.picker, pick.commit, pick.before, merge.tree) & self.held.keys())
        # What the fork will never take needs no mending, and the rest of the pick may well be wanted.
        held = [sha for sha in mended if self.held[sha].state != State.WONT_PORT]
        return self.blocked(pick, "mends", held) if held else None


def taken(picker: Picker, pick: Pick, merge: Merge, resolutions: Iterable[Resolution] = ()) -> Pick:
    """The pick with git's result and these edits to it. It is clean, resolved, or has conflicts left."""
    resolutions = tuple(resolutions)
    edits = {each.path: each.blob for each in resolutions}
    left = tuple(conflict for conflict in merge.conflicts if conflict.path not in edits)
    return replace(
        pick,
        outcome=PickOutcome.CONFLICT if left else PickOutcome.RESOLVED if edits else PickOutcome.CLEAN,
        tree=picker.repo.edit_tree(merge.tree, edits),
        is_taken=True,
        reason=conflict_reason(left) if left else "",
        conflicts=left,
        resolutions=resolutions,
    )


def still_applies(picker: Picker, tree: TreeId, commit: Commit) -> bool:
    """Whether the commit changes the tree without a conflict, which shows that the tree lacks it."""
    merge = picker.apply(tree, commit)
    return not merge.conflicts and merge.tree != tree


def is_barrier(picker: Picker, commit: Commit, patterns: tuple[str, ...]) -> bool:
    return bool(patterns and barrier_files(picker, (each.path for each in picker.repo.changes_of(commit)), patterns))


def barrier_files(picker: Picker, paths: Iterable[str], patterns: tuple[str, ...]) -> set[str]:
    """Those of upstream's paths that the patterns match, by upstream's name or the fork's."""
    matches = matcher(patterns)
    return {path for path in paths if matches(path) or matches(picker.fork_path(path))}


def refuse_lfs(source: Source, pick: Pick, tree: TreeId) -> None:
    """Raises for a Git LFS pointer, which alone would leave the fork with a file that nobody can check out."""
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
