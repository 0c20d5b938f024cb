"""What follows from a red verdict: another round for a resolver, a change that is left out, or nothing."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.bisection import Culprit, Judge, find_culprit
from reactor.engine.inputs import Inputs, Retry, Skip
from reactor.engine.resolving import Toolbox
from reactor.engine.run import Done, Probe, Run
from reactor.engine.series import Replayer
from reactor.gate.diagnostics import headline
from reactor.gate.report import Report, Verdict
from reactor.model import Change, PickOutcome, Progress, TreeId
from reactor.plan.plan import Plan
from reactor.plan.series import Pick
from reactor.redaction import redact
from reactor.render.text import shorten, some
from reactor.resolve.resolution import ResolvedBy
from reactor.settings.schema import ResolverSettings

_MOST_FAILURES_TOLD = 10
_EXCERPT_CHARACTERS = 2000


class TryAgain(Struct, frozen=True):
    """The series is replayed with these inputs, which have one more round or one more skip."""

    inputs: Inputs


class BuildAgain(Struct, frozen=True):
    """CI failed the whole and none of its parts, so it gets the whole once more."""


class StaysRed(Struct, frozen=True):
    note: str | None = None
    # The pick that is to blame, where a person resolved it.
    culprit: Pick | None = None


class Blaming:
    def __init__(self, replayer: Replayer, toolbox: Toolbox, settings: ResolverSettings, progress: Progress) -> None:
        #: Each tree that a bisection has asked about, as CI would be given it.
        self.probes: dict[TreeId, Probe] = {}
        self._replayer = replayer
        self._toolbox = toolbox
        self._settings = settings
        self._progress = progress

    def next_step(self, red: Done, judge: Judge) -> TryAgain | BuildAgain | StaysRed:
        run, series = red.run, red.series
        # A merge that a tool resolved ends at its conflict, so there is nothing to choose between.
        if not is_bisected(run.plan) or (series.merge and series.merge.resolved_by not in (None, ResolvedBy.HAND)):
            return self._after_blaming(run, series.taken, red.report)
        # Only between changes: the commits of one PR need not pass one by one.
        if run.plan.request.merge:
            return self._after_bisecting(red, judge, *self._steps_of_merge(red))
        ends = {pick.change: pick.tree for pick in series.taken}
        return self._after_bisecting(red, judge, list(ends), list(ends.values()).__getitem__)

    def _steps_of_merge(self, red: Done) -> tuple[Sequence[Change], Callable[[int], TreeId | None]]:
        assert red.series.merge
        count = 1 + red.run.plan.steps.index(red.series.merge.change)
        changes = self._replayer.merged_changes(red.run, count)
        ends = list(accumulate(len(change.commits) for change in changes))

        def tree_at(position: int) -> TreeId | None:
            return red.series.tree if ends[position] == count else self._replayer.merged_tree(red.run, ends[position])

        return changes, tree_at

    def _after_bisecting(
        self, red: Done, judge: Judge, steps: Sequence[Change], tree_at: Callable[[int], TreeId | None]
    ) -> TryAgain | BuildAgain | StaysRed:
        run = red.run
        culprit = self._bisect(red, judge, steps, tree_at)
        if culprit is None:
            if red.is_on_branch and not run.inputs.is_second_try:
                return BuildAgain()
            return StaysRed(
                "CI failed this twice, and yet passed each step of the bisection." if red.is_on_branch else None
            )
        if _is_red_without_any_step(run, culprit, judge):
            return StaysRed("CI does not pass the target without these changes either, so none of them is blamed.")
        blamed = steps[culprit.position]
        if run.plan.request.merge:
            # A merge that ends earlier blames nobody: the rest is tried again with the next one.
            return _without(run, blamed, culprit.report)
        if not culprit.is_certain:
            return StaysRed(f"{blamed.name}, or a pick just before it, breaks the tests.")
        return self._after_blaming(run, [pick for pick in red.series.taken if pick.change == blamed], culprit.report)

    def _bisect(
        self, red: Done, judge: Judge, steps: Sequence[Change], tree_at: Callable[[int], TreeId | None]
    ) -> Culprit | None:
        def note(tree: TreeId, count: int) -> None:
            what = f"the changes up to upstream's {steps[count - 1].name}" if count else "none of the changes"
            lacking = tuple(commit.sha for step in steps[count:] for commit in step.commits)
            self.probes.setdefault(tree, Probe(tree, what, lacking))

        def noted_tree_at(position: int) -> TreeId | None:
            if tree := tree_at(position):
                note(tree, position + 1)
            return tree

        if len(steps) > 1:
            self._progress("The series is red; bisecting")
        self.probes.clear()
        note(red.run.plan.base_tree, 0)
        return find_culprit(len(steps), noted_tree_at, red.report, judge)

    def _after_blaming(self, run: Run, suspects: Sequence[Pick], report: Report) -> TryAgain | StaysRed:
        """`suspects` are the picks of one change, or of a series that cannot be split."""
        pick = next((each for each in reversed(suspects) if each.resolutions), suspects[-1])
        leaves_out = run.plan.policy.leaves_out
        if number := self._next_round(run, pick):
            retry = Retry(number, findings_of(report))
            return TryAgain(replace(run.inputs, retries=run.inputs.retries | {pick.key: retry}))
        if pick.resolved_by == ResolvedBy.HAND:
            note = f"{pick.name} breaks the tests. It stays in, because it was resolved by hand."
            return StaysRed(note if leaves_out else None, pick)
        return _without(run, pick.change, report) if leaves_out else StaysRed()

    def _next_round(self, run: Run, pick: Pick) -> int | None:
        if pick.resolved_by == ResolvedBy.HAND or not run.plan.options.resolve:
            return None
        if not (pick.raw and pick.raw.conflicts) and not self._settings.repair:
            return None
        if run.inputs.has_a_round_due(pick) and not self._toolbox.may_ask_later:
            return None
        return pick.round + 1 if pick.round < self._toolbox.most_rounds else None


def is_bisected(plan: Plan) -> bool:
    """Whether a red verdict leads to a search for the step to leave out."""
    return not plan.request.merge.exact if plan.request.merge else plan.policy.leaves_out


def findings_of(report: Report) -> str:
    """What a resolver is told of a red verdict."""
    failures = report.new_failures
    told = [
        "\n".join(filter(None, (f"FAILED {each.name}", each.url, shorten(each.excerpt.strip(), _EXCERPT_CHARACTERS))))
        for each in failures[:_MOST_FAILURES_TOLD]
    ]
    if len(failures) > len(told):
        told.append(f"and {len(failures) - len(told)} more")
    return "\n\n".join(told)


def _is_red_without_any_step(run: Run, culprit: Culprit, judge: Judge) -> bool:
    """Whether CI fails the base too, if it builds that now. The local gate has asked that of itself already."""
    return culprit.position == 0 and run.built is not None and judge.probe(run.plan.base_tree).verdict != Verdict.PASSED


def _without(run: Run, change: Change, report: Report) -> TryAgain:
    failures = report.new_failures
    error = next(filter(None, (headline(failure.excerpt) for failure in failures)), None)
    reason = f"it breaks {some((failure.name for failure in failures), 3)}"
    skip = Skip(PickOutcome.FAILED, f"{reason}: {shorten(redact(error), 400)}" if error else reason)
    return TryAgain(replace(run.inputs, skips=run.inputs.skips | {change.sha: skip}))
