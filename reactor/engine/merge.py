"""Merges a plan's steps with one merge commit, and reverts what the fork does not want of them."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec.structs import replace

from reactor.engine.inputs import record_of
from reactor.engine.resolving import Resolving, StopError
from reactor.git.runner import GitError
from reactor.model import Change, Commit, CommitId, Merge, PickOutcome, TreeId
from reactor.pick.route import Passing, Route, Waypoint
from reactor.pick.source import Source
from reactor.plan.picking import refuse_lfs
from reactor.plan.plan import MergePlan, Unwanted
from reactor.plan.series import PICKED_EARLY, Action, Pick, Series, conflict_reason
from reactor.resolve.resolution import Answer, Resolution, ResolvedBy


class Merging:
    """One replay of a run whose steps are merged."""

    def __init__(self, plan: MergePlan, source: Source, resolving: Resolving) -> None:
        self._plan = plan
        self._source = source
        self._repo = source.repo
        self._picker = source.picker(plan.base)
        self._route = Route(self._picker, plan.base, plan.waypoints)
        self._position = {step.sha: number for number, step in enumerate(plan.steps)}
        self._unwanted = {each.commit.sha: each for each in plan.unwanted}
        self._resolving = resolving
        self._inputs = resolving.inputs
        self._carried: dict[Change, tuple[tuple[Resolution, ...], Merge | None]] = {}

    def series(self, on_step: Callable[[int, Change], None]) -> Series:
        plan = self._plan
        allowed = list(takewhile(lambda step: step.sha not in self._inputs.skips, plan.steps))
        count = len(allowed) if plan.merge.exact else self._newest_clean(allowed, on_step)
        if plan.merge.in_steps and count < len(allowed):
            count = min(self._positions_of_change_at(count))
        picks = self._merge(count)
        if not plan.merge.exact and not self._brings_something(picks):
            count, picks = self._past_the_conflict(count, len(allowed)) or (count, picks)
        last = next((pick for pick in reversed(picks) if pick.is_taken), None)
        if last and (last.is_contested or (last.conflicts and self._inputs.pauses_at(last.key))):
            raise StopError(tuple(picks[: picks.index(last) + 1]))
        tree = last.tree if last else plan.base_tree
        is_in_a_conflict = last is not None and last.outcome != PickOutcome.CLEAN and count < len(allowed)
        obstacles = self._obstacles(count, len(allowed), tree)
        return Series((*picks, *(() if is_in_a_conflict and plan.merge.in_steps else obstacles)), tree)

    def tree_up_to(self, count: int) -> TreeId | None:
        """What merging the first so many steps gives, if that is clean."""
        if self._conflict_in(self._plan.steps[count - 1]):
            return None
        last = self._merge(count)[-1]
        return None if last.conflicts else last.tree

    def _by_git(self, step: Change) -> Merge:
        return self._route.merge(step.commits[0], self._beyond(step))

    def _beyond(self, step: Change) -> set[CommitId]:
        return {each.sha for each in self._plan.steps[self._position[step.sha] + 1 :]}

    def _newest_clean(self, steps: Sequence[Change], on_step: Callable[[int, Change], None]) -> int:
        """How many steps merge cleanly. It tries from the newest down, since upstream may have undone a conflict."""
        count = len(steps)
        while count:
            on_step(len(steps) - count, steps[count - 1])
            if steps[count - 1].sha in self._unwanted:
                count -= 1
            elif conflict := self._conflict_in(steps[count - 1]):
                count = self._before_the_conflicts(steps[:count], {each.path for each in conflict.conflicts})
            else:
                break
        return count

    def _before_the_conflicts(self, steps: Sequence[Change], paths: set[str]) -> int:
        """A file conflicts until the merge lacks a commit that changes it, so no try before that is of use."""
        count = len(steps) - 1
        for number in reversed(range(len(steps))):
            if touched := paths.intersection(each.path for each in self._repo.changes_of(steps[number].commits[0])):
                count, paths = number, paths - touched
            if not paths:
                break
        return count

    def _brings_something(self, picks: Sequence[Pick]) -> bool:
        """The bot opens no PR for ancestry alone."""
        is_news = not set(self._plan.wanted).isdisjoint(pick.commit.sha for pick in picks)
        return is_news or (bool(picks) and not self._plan.merge.in_steps)

    def _past_the_conflict(self, merged: int, allowed: int) -> tuple[int, list[Pick]] | None:
        """The merge of just the change that conflicts. Only the bot makes a draft of what the resolvers leave."""
        steps, in_steps = self._plan.steps, self._plan.merge.in_steps
        wanted = (number for number in range(merged, allowed) if steps[number].sha not in self._unwanted)
        count = next((min(allowed, max(self._positions_of_change_at(number)) + 1) for number in wanted), 0)
        conflict = self._conflict_in(steps[count - 1]) if count else None
        if conflict is None or not conflict.conflicts:
            return (merged, []) if in_steps else None
        picks = self._merge(count)
        return (count, picks) if in_steps or not any(pick.conflicts for pick in picks) else None

    def _positions_of_change_at(self, position: int) -> list[int]:
        """The steps that are one upstream PR with this one."""
        run = next((each for each in self._plan.runs if self._plan.steps[position].sha in each), ())
        return [self._position[sha] for sha in run if sha in self._position] or [position]

    def _conflict_in(self, step: Change) -> Pick | None:
        """The step as a pick that cannot be taken, if merging up to it leaves a conflict."""
        pick = _untaken(step, step.commits[0], PickOutcome.CONFLICT, self._plan.base_tree)
        try:
            conflicts = self._by_git(step).conflicts
            resolutions, clashes = self._work_by_hand(step)
        except GitError as error:
            return replace(pick, outcome=PickOutcome.ERROR, reason=error.message)
        settled = {each.path for each in resolutions}
        by_path = {each.path: each for each in (*conflicts, *(clashes.conflicts if clashes else ()))}
        conflicts = tuple(conflict for path, conflict in by_path.items() if path not in settled)
        return replace(pick, conflicts=conflicts, reason=conflict_reason(conflicts)) if conflicts else None

    def _merge(self, count: int) -> list[Pick]:
        """The picks of a merge of the first so many steps, and of its reverts, as far as the first conflict."""
        if not count:
            return []
        tree, (*earlier, step) = self._plan.base_tree, self._plan.steps[:count]
        route = self._route.reached(self._beyond(step))
        left_out, reverted = self._unwanted_up_to(step, route)
        picks = [_untaken(each, each.commits[0], PickOutcome.CLEAN, tree, Action.COME_ALONG) for each in earlier]
        picks = [self._with_what_the_target_has(pick) for pick in picks if pick.key not in left_out]
        picks += (_left_out(each, tree) for each in left_out.values())
        last = replace(_untaken(step, step.commits[0], PickOutcome.CLEAN, tree, Action.MERGE), route=route)
        resolutions, clashes = self._work_by_hand(step)
        if (resolutions or clashes) and not self._inputs.by_hand(last.key):
            self._resolving.adopt(last.key, record_of(self._repo, ResolvedBy.HAND, Answer(resolutions), tree))
        picks.append(self._take(last, self._by_git(step), clashes))
        asked = [each for each in self._plan.reverts if each[1].sha not in self._beyond(step)]
        for commit, change in {commit: change for change, commit in (*reverted, *asked)}.items():
            if not (picks[-1].conflicts or picks[-1].is_contested):
                picks.append(self._revert(change, commit, picks[-1].tree))
            else:
                told = f"{commit.name} is not wanted, and is reverted once the conflict is resolved."
                picks[-1] = replace(picks[-1], complaints=(*picks[-1].complaints, told))
        return picks

    def _unwanted_up_to(
        self, step: Change, route: Sequence[Waypoint]
    ) -> tuple[dict[CommitId, Unwanted], list[tuple[Change, Commit]]]:
        """Those that the route leaves out, and newest first those that it brings, which have to be reverted."""
        squashed = [each.sha for each in route if each.passing == Passing.SQUASHED]
        left_out, reverted = {}, []
        for sha, each in self._unwanted.items():
            if Waypoint(Passing.WITHOUT, sha) in route or any(self._repo.is_ancestor(sha, end) for end in squashed):
                left_out[sha] = each
            elif self._repo.is_ancestor(sha, step.sha):
                reverted.append((Change.of(each.commit), each.commit))
        return left_out, reverted[::-1]

    def _with_what_the_target_has(self, pick: Pick) -> Pick:
        return replace(pick, reason=PICKED_EARLY) if pick.commit.sha in self._plan.picked else pick

    def _revert(self, change: Change, commit: Commit, tree: TreeId) -> Pick:
        revert = _untaken(change, commit, PickOutcome.PRESENT, tree, Action.REVERT)
        merge = self._picker.apply(tree, self._plan.patch_of(self._picker, Action.REVERT, commit))
        if merge != Merge(tree):
            return self._take(revert, merge)
        return replace(revert, reason="reverting it changes nothing")

    def _work_by_hand(self, step: Change) -> tuple[tuple[Resolution, ...], Merge | None]:
        """A person's resolution of a merge up to another commit, with upstream's changes between the two.

        Gives the files that still fit, and a merge with those in which upstream has changed the same lines again.
        """
        if step not in self._carried:
            self._carried[step] = self._carry(step) if self._inputs.resolved_by_hand else ((), None)
        return self._carried[step]

    def _carry(self, step: Change) -> tuple[tuple[Resolution, ...], Merge | None]:
        steps, repo, position = self._plan.steps, self._repo, self._position[step.sha]
        earlier, later = steps[position::-1], steps[position + 1 :]
        resolved = next((each for each in (*earlier, *later) if self._inputs.by_hand(each.sha)), None)
        if resolved is None or (resolved in later and not self._by_git(step).conflicts):
            return (), None
        commit = resolved.commits[0]
        untaken = _untaken(resolved, commit, PickOutcome.CONFLICT, self._plan.base_tree)
        pick = self._resolving.resolve(untaken, self._by_git(resolved))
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
        following = next((each for each in steps[merged:allowed] if each.sha not in self._unwanted), None)
        if following and (conflict := self._conflict_in(following)):
            found.append(replace(conflict, before=tree, tree=tree))
        if allowed < len(steps):
            step, skip = steps[allowed], self._inputs.skips[steps[allowed].sha]
            found.append(replace(_untaken(step, step.commits[0], skip.outcome, tree), reason=skip.reason))
        return found


def _untaken(change: Change, commit: Commit, outcome: PickOutcome, tree: TreeId, action: Action = Action.PICK) -> Pick:
    return Pick(change=change, commit=commit, outcome=outcome, action=action, before=tree, tree=tree)


def _left_out(unwanted: Unwanted, tree: TreeId) -> Pick:
    pick = _untaken(Change.of(unwanted.commit), unwanted.commit, PickOutcome.EXCLUDED, tree, Action.LEAVE_OUT)
    return replace(pick, reason=unwanted.reason)
