"""Merges a plan's steps with one merge commit, and reverts what the fork does not want of them."""

from collections.abc import Sequence
from itertools import takewhile

from msgspec.structs import replace

from reactor.engine.picking import StepProgress, refuse_lfs
from reactor.engine.resolving import Resolving, record_of
from reactor.engine.run import Run
from reactor.errors import ReactorError
from reactor.git.runner import GitError
from reactor.model import Change, Merge, PickOutcome, TreeId
from reactor.pick.source import Source
from reactor.plan.series import Action, Pick, Series
from reactor.render.text import some
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy


class Merging:
    """One replay of a run whose steps are merged."""

    def __init__(self, run: Run, source: Source, resolving: Resolving) -> None:
        self._run = run
        self._plan = run.plan
        self._source = source
        self._picker = source.picker(run.plan.base)
        self._resolving = resolving

    def series(self, on_step: StepProgress) -> Series:
        plan = self._plan
        allowed = list(takewhile(lambda step: step.sha not in self._run.skips, plan.steps))
        is_exact = plan.merge is not None and plan.merge.exact
        count = len(allowed) if is_exact else self._newest_clean(allowed, on_step)
        picks = self._merge(plan.steps[:count]) if count else []
        if count and (clashing := self._clashes_with_work_by_hand(plan.steps[count - 1])):
            picks[count - 1] = self._asked_again(picks[count - 1], clashing)
        stuck = next((pick for pick in picks if pick.conflicts), None)
        tree = picks[-1].tree if picks else plan.base_tree
        if stuck and self._run.pauses:
            return Series(tuple(picks), stuck.before, stuck, frozenset(self._resolving.wanted))
        picks += self._obstacles(count, len(allowed), tree)
        return Series(tuple(picks), tree, None, frozenset(self._resolving.wanted))

    def tree_up_to(self, count: int) -> TreeId | None:
        """What merging the first so many steps gives, if that is clean."""
        if self._conflicts_of(self._plan.steps[count - 1]) is not None:
            return None
        last = self._merge(self._plan.steps[:count])[-1]
        return None if last.conflicts else last.tree

    def _newest_clean(self, steps: Sequence[Change], on_step: StepProgress) -> int:
        """From the newest down, since upstream may have reverted what conflicted."""
        for tried, count in enumerate(range(len(steps), 0, -1)):
            on_step(tried, steps[count - 1].name)
            if self._conflicts_of(steps[count - 1]) is None:
                return count
        return 0

    def _conflicts_of(self, step: Change) -> Pick | None:
        tree = self._plan.base_tree
        pick = Pick(change=step, commit=step.commits[0], outcome=PickOutcome.CONFLICT, before=tree, tree=tree)
        try:
            conflicts = self._picker.merge_history(pick.commit).conflicts
            by_hand = {each.path for each in self._resolutions_by_hand(step)} if conflicts else set()
        except GitError as error:
            return replace(pick, outcome=PickOutcome.ERROR, reason=error.message)
        conflicts = tuple(conflict for conflict in conflicts if conflict.path not in by_hand)
        reason = f"it conflicts in {some((conflict.path for conflict in conflicts), 3)}"
        return replace(pick, conflicts=conflicts, reason=reason) if conflicts else None

    def _merge(self, steps: Sequence[Change]) -> list[Pick]:
        tree = self._plan.base_tree
        picks = [
            Pick(
                change=step,
                commit=step.commits[0],
                outcome=PickOutcome.CLEAN,
                action=Action.COME_ALONG,
                before=tree,
                tree=tree,
            )
            for step in steps
        ]
        last = picks[-1]
        if last.key not in self._run.resolved_by_hand and (resolutions := self._resolutions_by_hand(last.change)):
            record = record_of(self._source.repo, ResolvedBy.HAND, Answer(resolutions), "", tree)
            self._resolving.answers[last.key] = (record,)
        picks[-1] = self._take(replace(picks[-1], action=Action.MERGE), self._picker.merge_history(picks[-1].commit))
        unmerged = {step.sha for step in self._plan.steps[len(steps) :]}
        to_revert = [(change, commit) for change in self._plan.to_revert for commit in change.commits]
        for change, commit in sorted(to_revert, key=lambda pair: -pair[1].committed):
            if picks[-1].conflicts or commit.sha in unmerged:
                continue
            tree = picks[-1].tree
            revert = Pick(
                change=change,
                commit=commit,
                outcome=PickOutcome.PRESENT,
                action=Action.REVERT,
                before=tree,
                tree=tree,
            )
            merge = self._picker.revert(tree, commit)
            if merge.conflicts or merge.tree != tree:
                picks.append(self._take(revert, merge))
            else:
                picks.append(replace(revert, reason="reverting it changes nothing"))
        return picks

    def _resolutions_by_hand(self, step: Change) -> tuple[Resolution, ...]:
        """A person's resolution of the merge of another commit, with upstream's changes between the two."""
        resolutions, carried = self._carried_to(step)
        clashing = {conflict.path for conflict in carried.conflicts}
        return tuple(
            replace(each, blob=self._source.repo.file(carried.tree, each.path))
            for each in resolutions
            if each.path not in clashing
        )

    def _clashes_with_work_by_hand(self, step: Change) -> list[str]:
        """The files that a person has resolved, where upstream has changed the same lines since."""
        resolutions, carried = self._carried_to(step)
        return sorted({each.path for each in resolutions} & {conflict.path for conflict in carried.conflicts})

    def _carried_to(self, step: Change) -> tuple[tuple[Resolution, ...], Merge]:
        steps, repo, tree = self._plan.steps, self._source.repo, self._plan.base_tree
        nothing = ((), Merge(tree))
        if not self._run.resolved_by_hand:
            return nothing
        position = steps.index(step)
        earlier, later = steps[position::-1], steps[position + 1 :]
        resolved = next((each for each in (*earlier, *later) if each.sha in self._run.resolved_by_hand), None)
        if resolved is None or (resolved in later and not self._picker.merge_history(step.commits[0]).conflicts):
            return nothing
        commit = resolved.commits[0]
        pick = Pick(change=resolved, commit=commit, outcome=PickOutcome.CONFLICT, before=tree, tree=tree)
        pick = self._resolving.resolve(pick, self._picker.merge_history(commit))
        if pick.conflicts:
            return nothing
        return pick.resolutions, self._picker.merge_trees(repo.tree_of(commit.sha), pick.tree, repo.tree_of(step.sha))

    def _asked_again(self, pick: Pick, paths: Sequence[str]) -> Pick:
        """Only a person may replace what a person has resolved."""
        plan = self._plan
        clash = f"Upstream has changed {some(paths)} again, where {plan.branch} holds a resolution by hand."
        if not (self._run.pauses and pick.conflicts) and not plan.options.dry_run:
            remedy = "Merge that PR first, or run `reactor merge --pause --no-resolve` to resolve it again."
            raise ReactorError("branch-has-work", clash, remedy=remedy)
        return replace(pick, complaints=(*pick.complaints, clash))

    def _take(self, pick: Pick, merge: Merge) -> Pick:
        refuse_lfs(self._source, pick, TreeId(merge.tree))
        pick = self._resolving.resolve(pick, merge)
        return pick if pick.conflicts else self._resolving.fix_up(pick)

    def _obstacles(self, merged: int, allowed: int, tree: TreeId) -> list[Pick]:
        """Why the merge goes no further: the next commit conflicts, or a later one breaks the gate."""
        steps = self._plan.steps
        found = []
        if merged < allowed and (conflict := self._conflicts_of(steps[merged])):
            found.append(replace(conflict, before=tree, tree=tree))
        if allowed < len(steps):
            step, skip = steps[allowed], self._run.skips[steps[allowed].sha]
            found.append(
                Pick(
                    change=step,
                    commit=step.commits[0],
                    outcome=skip.outcome,
                    before=tree,
                    tree=tree,
                    reason=skip.reason,
                )
            )
        return found
