"""Merges a plan's steps with one merge commit, and reverts what the fork does not want of them."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec.structs import replace

from reactor.engine.inputs import record_of
from reactor.engine.resolving import Resolving, StopError
from reactor.git.runner import GitError
from reactor.model import Change, Commit, Merge, PickOutcome, TreeId
from reactor.pick.source import Source
from reactor.plan.picking import refuse_lfs
from reactor.plan.plan import MergePlan
from reactor.plan.series import Action, Pick, Series
from reactor.render.text import some
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy


class Merging:
    """One replay of a run whose steps are merged."""

    def __init__(self, plan: MergePlan, source: Source, resolving: Resolving) -> None:
        self._plan = plan
        self._source = source
        self._picker = source.picker(plan.base)
        self._resolving = resolving
        self._inputs = resolving.inputs
        self._carried: dict[Change, tuple[tuple[Resolution, ...], Merge | None]] = {}

    def series(self, on_step: Callable[[int, Change], None]) -> Series:
        plan = self._plan
        allowed = list(takewhile(lambda step: step.sha not in self._inputs.skips, plan.steps))
        count = len(allowed) if plan.merge.exact else self._newest_clean(allowed, on_step)
        picks = self._merge(plan.steps[:count]) if count else []
        if picks and (picks[-1].is_contested or (picks[-1].conflicts and self._inputs.pauses_at(picks[-1].key))):
            raise StopError(tuple(picks))
        tree = picks[-1].tree if picks else plan.base_tree
        return Series((*picks, *self._obstacles(count, len(allowed), tree)), tree)

    def tree_up_to(self, count: int) -> TreeId | None:
        """What merging the first so many steps gives, if that is clean."""
        if self._conflict_in(self._plan.steps[count - 1]):
            return None
        last = self._merge(self._plan.steps[:count])[-1]
        return None if last.conflicts else last.tree

    def _newest_clean(self, steps: Sequence[Change], on_step: Callable[[int, Change], None]) -> int:
        """How many steps merge cleanly. It tries from the newest down, since upstream may have undone a conflict."""
        for tried, count in enumerate(range(len(steps), 0, -1)):
            on_step(tried, steps[count - 1])
            if not self._conflict_in(steps[count - 1]):
                return count
        return 0

    def _conflict_in(self, step: Change) -> Pick | None:
        """The step as a pick that cannot be taken, if merging up to it leaves a conflict."""
        pick = _untaken(step, step.commits[0], PickOutcome.CONFLICT, self._plan.base_tree)
        try:
            conflicts = self._picker.merge_history(pick.commit).conflicts
            resolutions, clashes = self._work_by_hand(step)
        except GitError as error:
            return replace(pick, outcome=PickOutcome.ERROR, reason=error.message)
        settled = {each.path for each in resolutions}
        by_path = {each.path: each for each in (*conflicts, *(clashes.conflicts if clashes else ()))}
        conflicts = tuple(conflict for path, conflict in by_path.items() if path not in settled)
        reason = f"it conflicts in {some((conflict.path for conflict in conflicts), 3)}"
        return replace(pick, conflicts=conflicts, reason=reason) if conflicts else None

    def _merge(self, steps: Sequence[Change]) -> list[Pick]:
        """The picks of a merge up to the last of these steps, and of its reverts, as far as the first conflict."""
        tree = self._plan.base_tree
        *picks, last = (_untaken(step, step.commits[0], PickOutcome.CLEAN, tree, Action.COME_ALONG) for step in steps)
        resolutions, clashes = self._work_by_hand(last.change)
        if (resolutions or clashes) and not self._inputs.by_hand(last.key):
            self._resolving.adopt(last.key, record_of(self._source.repo, ResolvedBy.HAND, Answer(resolutions), tree))
        picks.append(self._take(replace(last, action=Action.MERGE), self._picker.merge_history(last.commit), clashes))
        unmerged = {step.sha for step in self._plan.steps[len(steps) :]}
        for change, commit in self._plan.reverts:
            if picks[-1].conflicts or picks[-1].is_contested or commit.sha in unmerged:
                continue
            tree = picks[-1].tree
            revert = _untaken(change, commit, PickOutcome.PRESENT, tree, Action.REVERT)
            merge = self._picker.apply(tree, self._plan.patch_of(self._picker, Action.REVERT, commit))
            if merge.conflicts or merge.tree != tree:
                picks.append(self._take(revert, merge))
            else:
                picks.append(replace(revert, reason="reverting it changes nothing"))
        return picks

    def _work_by_hand(self, step: Change) -> tuple[tuple[Resolution, ...], Merge | None]:
        """A person's resolution of a merge up to another commit, with upstream's changes between the two.

        Gives the files that still fit, and a merge with those in which upstream has changed the same lines again.
        """
        if step not in self._carried:
            self._carried[step] = self._carry(step) if self._inputs.resolved_by_hand else ((), None)
        return self._carried[step]

    def _carry(self, step: Change) -> tuple[tuple[Resolution, ...], Merge | None]:
        steps, repo = self._plan.steps, self._source.repo
        position = steps.index(step)
        earlier, later = steps[position::-1], steps[position + 1 :]
        resolved = next((each for each in (*earlier, *later) if self._inputs.by_hand(each.sha)), None)
        if resolved is None or (resolved in later and not self._picker.merge_history(step.commits[0]).conflicts):
            return (), None
        commit = resolved.commits[0]
        untaken = _untaken(resolved, commit, PickOutcome.CONFLICT, self._plan.base_tree)
        pick = self._resolving.resolve(untaken, self._picker.merge_history(commit))
        if pick.conflicts:
            return (), None
        carried = self._picker.merge_trees(commit.tree, pick.tree, step.commits[0].tree)
        paths = {each.path for each in pick.resolutions}
        clashes = tuple(conflict for conflict in carried.conflicts if conflict.path in paths)
        paths.difference_update(conflict.path for conflict in clashes)
        fitting = (replace(each, blob=repo.file(carried.tree, each.path)) for each in pick.resolutions)
        return tuple(each for each in fitting if each.path in paths), Merge(carried.tree, clashes) if clashes else None

    def _take(self, pick: Pick, merge: Merge, clashes: Merge | None = None) -> Pick:
        refuse_lfs(self._source, pick, merge.tree)
        pick = self._resolving.resolve(pick, merge, clashes)
        return pick if pick.conflicts or pick.is_contested else self._resolving.fix_up(pick)

    def _obstacles(self, merged: int, allowed: int, tree: TreeId) -> list[Pick]:
        """Why the merge goes no further: the next commit conflicts, or a later one breaks the tests."""
        steps = self._plan.steps
        found = []
        if merged < allowed and (conflict := self._conflict_in(steps[merged])):
            found.append(replace(conflict, before=tree, tree=tree))
        if allowed < len(steps):
            step, skip = steps[allowed], self._inputs.skips[steps[allowed].sha]
            found.append(replace(_untaken(step, step.commits[0], skip.outcome, tree), reason=skip.reason))
        return found


def _untaken(change: Change, commit: Commit, outcome: PickOutcome, tree: TreeId, action: Action = Action.PICK) -> Pick:
    return Pick(change=change, commit=commit, outcome=outcome, action=action, before=tree, tree=tree)
