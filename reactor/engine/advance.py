"""Takes a run as far as this process can: replays it, has it judged, and acts on a red verdict until that may stay.

The local gate and the fork's CI go through the same loop. They differ only in who the judge is.
"""

from collections.abc import Callable

from msgspec.structs import replace

from reactor.engine.bisection import LocalGate
from reactor.engine.blame import Blaming, BuildAgain, StaysRed, TryAgain, is_bisected
from reactor.engine.judges import CiJudge, NoVerdictError
from reactor.engine.resolving import Toolbox
from reactor.engine.run import Done, NeedsPerson, NeedsResolver, NeedsVerdict, Outcome, Run
from reactor.engine.series import Replayed, Replayer
from reactor.gate.ci import WAITING
from reactor.gate.report import Report, Verdict
from reactor.model import PickOutcome, Progress, TreeId
from reactor.plan.plan import Plan
from reactor.plan.request import Policy
from reactor.plan.series import Series
from reactor.pulls.readiness import lost_resolutions
from reactor.render.text import plural, some
from reactor.resolve.resolution import ResolvedBy
from reactor.workspace import Target


class Advancing:
    """One run on its way to an outcome."""

    def __init__(
        self,
        target: Target,
        replayer: Replayer,
        toolbox: Toolbox,
        gate: Callable[[TreeId], LocalGate],
        progress: Progress,
    ) -> None:
        """`gate` gives the local judge for a base's tree."""
        self._has_ci = bool(target.fork.forge and target.settings.tests.ci)
        self._replayer = replayer
        self._gate = gate
        self._blame = Blaming(replayer, toolbox, target.settings.resolver, progress)
        self._wanted: frozenset[ResolvedBy] = frozenset()

    def advance(self, run: Run) -> Outcome:
        outcome = self._until_settled(run)
        if isinstance(outcome, Done) and outcome.report.verdict == Verdict.FAILED and not outcome.is_on_branch:
            outcome = self._confirmed(outcome)
        if isinstance(outcome, NeedsPerson):
            return outcome
        if isinstance(outcome, Done) and not outcome.is_on_branch:
            outcome = self._handed_to_ci(outcome)
        return NeedsResolver(self._wanted, outcome) if self._wanted else outcome

    def _until_settled(self, start: Run) -> Done | NeedsPerson | NeedsVerdict:
        run, red = start, None
        while True:
            replayed = self._replay(run, start.plan)
            run, series = replayed.run, replayed.series
            if replayed.has_stopped:
                return NeedsPerson(run, series)
            if red and (kept := _with_indispensable_culprit(red, run, series)):
                return kept
            self._wanted = replayed.wanted
            try:
                done = self._judge(run, series, red)
                if done.report.verdict != Verdict.FAILED:
                    return self._without_needless_skips(done, start)
                has_nothing_new = run.built is not None or (red is not None and red.series.trees == series.trees)
                if not series.taken or (replayed.wanted and has_nothing_new):
                    return done
                step = self._blame.next_step(
                    done, CiJudge(run.built.builds) if run.built else self._gate(run.plan.base_tree)
                )
            except NoVerdictError as lack:
                return self._bisecting(done, lack) if run.built else NeedsVerdict(run, series)
            match step:
                case StaysRed(note, culprit):
                    return replace(_noted(done, note), culprit=culprit)
                case TryAgain(inputs):
                    run, red = replace(run, inputs=inputs), done
                case BuildAgain():
                    run, red = replace(run, inputs=replace(run.inputs, is_second_try=True), built=None), None

    def _replay(self, run: Run, plan_on_tip: Plan) -> Replayed:
        """Keeps to the series that CI has built for as long as the inputs give that. Else it goes onto the tip."""
        if built := run.built:
            run = replace(run, plan=run.plan.on(built.base, built.base_tree))
            # With no tool at first, whose new answer would cost CI's builds so far.
            replayed = self._replayer.outline(run)
            if any(run.inputs.has_a_round_due(pick) for pick in replayed.series.taken) and not run.is_futile:
                replayed = self._replayer.replay(run)
            run, series = replayed.run, replayed.series
            if series.trees == built.trees and not replayed.has_stopped:
                return replayed
        run = replace(run, plan=plan_on_tip, built=None)
        return self._replayer.outline(run) if run.is_futile else self._replayer.replay(run)

    def _judge(self, run: Run, series: Series, red: Done | None) -> Done:
        if run.built:
            return Done(run=run, series=series, report=run.built.builds[0].report, is_on_branch=True)
        if red and not red.is_on_branch and not series.taken:
            report = red.report  # The gate has failed every pick, and that is the verdict.
        elif reason := _why_untested(run, series):
            report = Report(Verdict.SKIPPED, reason)
        else:
            gate = self._gate(run.plan.base_tree)
            report = gate.screen(series.tree) if is_bisected(run.plan) else gate.judge(series.tree)
        return Done(run=run, series=series, report=report)

    def _confirmed(self, red: Done) -> Done | NeedsVerdict:
        """A series that stays red gets the full verdict, which it was spared while a culprit was looked for."""
        if not red.series.taken:
            return red
        try:
            report = self._gate(red.run.plan.base_tree).judge(red.series.tree)
        except NoVerdictError:
            return NeedsVerdict(red.run, red.series)
        if report.verdict != Verdict.FAILED:
            return replace(red, report=report, culprit=None)
        return replace(red, report=replace(report, notes=red.report.notes))

    def _bisecting(self, done: Done, lack: NoVerdictError) -> Done:
        assert done.run.built
        reason = (
            f"{done.report.reason}; bisecting through CI, with {plural(len(done.run.built.builds) - 1, 'step')} so far"
        )
        report = replace(done.report, verdict=Verdict.PENDING, reason=reason)
        probe = None if lack.is_under_way else self._blame.probes[lack.tree]
        return replace(done, report=report, is_bisecting=True, probe=probe)

    def _without_needless_skips(self, done: Done, start: Run) -> Done:
        """Takes back each culprit but the last, if the series passes with it.

        A check with no report cannot tell one failure from another, so a later pick may have mended an earlier one.
        """
        if done.is_on_branch or done.report.verdict != Verdict.PASSED or done.run.plan.policy == Policy.MERGE:
            return done
        for sha in [sha for sha in done.run.inputs.skips if sha not in start.inputs.skips][:-1]:
            others = {each: skip for each, skip in done.run.inputs.skips.items() if each != sha}
            replayed = self._replayer.replay(replace(done.run, inputs=replace(done.run.inputs, skips=others)))
            report = None if replayed.has_stopped else self._gate(done.run.plan.base_tree).judge(replayed.series.tree)
            if report and report.verdict == Verdict.PASSED:
                done = Done(run=replayed.run, series=replayed.series, report=report)
        return done

    def _handed_to_ci(self, done: Done) -> Done:
        """Unless something has failed already, the fork's CI has the last word."""
        series, report = done.series, done.report
        is_final = not series.taken or series.outcome == PickOutcome.CONFLICT or report.verdict == Verdict.FAILED
        if not self._has_ci or is_final or done.run.plan.options.is_rehearsal:
            return done
        return replace(done, report=replace(WAITING, checks=report.checks, notes=report.notes))


def _why_untested(run: Run, series: Series) -> str | None:
    options = run.plan.options
    if any(pick.conflicts for pick in series.taken):
        return "a conflict remains"
    if options.dry_run:
        return "a dry run"
    if run.is_futile or lost_resolutions(run.must_keep, run.plan, series):
        return "it will not be published"
    if options.skip_tests:
        return "--skip-tests was given"
    return None if series.taken else "there is nothing to test"


def _with_indispensable_culprit(red: Done, run: Run, series: Series) -> Done | None:
    """The red series, if leaving its culprit out would lose a resolution by hand, or empty an open PR."""
    culprits = [
        step.name for step in run.plan.steps if step.sha in run.inputs.skips.keys() - red.run.inputs.skips.keys()
    ]
    by_hand = {pick.key for pick in red.series.taken if pick.resolved_by == ResolvedBy.HAND}
    # Only a catch-up can publish that it took nothing.
    is_emptied = red.is_on_branch and not series.taken and run.plan.policy != Policy.CATCH_UP
    if culprits and (is_emptied or lost_resolutions(by_hand, run.plan, series)):
        return _noted(red, f"{some(culprits)} breaks the tests. It stays in, since the PR cannot do without it.")
    return None


def _noted(done: Done, note: str | None) -> Done:
    return replace(done, report=replace(done.report, notes=(*done.report.notes, note))) if note else done
