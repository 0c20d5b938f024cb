"""Tests a run's series. A red verdict goes back to the resolvers, or the culprit is left out, until it can stay."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reactor.engine.bisection import Culprit, Judge, find_culprit
from reactor.engine.judges import CiJudge, NoVerdictError
from reactor.engine.replay import Replayer
from reactor.engine.run import Published, Retry, Run, Skip
from reactor.gate.ci import WAITING
from reactor.gate.report import Report, Verdict
from reactor.model import Change, PickOutcome, Progress, TreeId
from reactor.plan.plan import Policy
from reactor.plan.series import Action, Pick, Series
from reactor.render.text import plural, shorten, some
from reactor.resolve.resolution import ResolvedBy
from reactor.settings.schema import Settings

_MOST_FAILURES_TOLD = 10
_EXCERPT_CHARACTERS = 2000
_BASE_IS_RED = "CI does not pass the target without these changes either, so none of them is blamed."


class Probe(Struct, frozen=True):
    """A tree that the fork's CI has to build next."""

    tree: TreeId
    what: str


class Verification(Struct, frozen=True, kw_only=True):
    run: Run
    series: Series
    report: Report
    # The report is that of the fork's CI on the branch as it stands.
    is_of_branch: bool = False
    probe: Probe | None = None
    # The local gate has to run, and cannot in this process.
    lacks_verdict: bool = False
    culprit: Pick | None = None


class Verifier:
    def __init__(
        self,
        replayer: Replayer,
        settings: Settings,
        local_judge: Callable[[Run], Judge],
        progress: Progress,
        *,
        asks_ci: bool,
    ) -> None:
        self._replayer = replayer
        self._settings = settings
        self._local_judge = local_judge
        self._progress = progress
        self._asks_ci = asks_ci

    def verify(self, run: Run) -> Verification:
        if run.published and run.published.builds:
            # With no tool, whose new answer would cost CI's builds so far.
            series = self._replayer.outline(run)
            if not _stands_on_branch(run.published, run, series):
                return self._afresh(run)
            if any(_is_due(run, pick) for pick in series.taken):
                run, retried = self._replayer.replay(run)
                if not _has_same_trees(retried, series):
                    return self._afresh(run)
                series = retried
            return self._by_ci(run, series)
        return self._locally(*self._replayer.replay(run))

    def _by_ci(self, run: Run, series: Series) -> Verification:
        assert run.published
        builds = run.published.builds
        report = builds[0].report
        standing = Verification(run=run, series=series, report=report, is_of_branch=True)
        would_merge = self._settings.pull_request.auto_merge != "no" and series.outcome == PickOutcome.CLEAN
        if report.verdict == Verdict.PASSED and would_merge and run.newer_tip:
            return self._afresh(run)
        if report.verdict != Verdict.FAILED or series.wanted:
            return standing
        try:
            changed, verification = self._after_red(standing, CiJudge(builds))
        except NoVerdictError as waiting:
            probe = None if waiting.is_under_way else Probe(waiting.tree, self._name_of(waiting.tree, series))
            reason = f"{report.reason}; bisecting through CI, with {plural(len(builds) - 1, 'step')} so far"
            bisecting = replace(report, verdict=Verdict.PENDING, reason=reason)
            return replace(standing, report=bisecting, probe=probe)
        if changed is None:
            return verification
        if changed is run:
            if run.is_second_try:
                return _noted(standing, "CI failed this twice, and yet passed each step of the bisection.")
            return self._afresh(replace(run, is_second_try=True))
        changed, new_series = self._replayer.replay(changed)
        if changed.skips != run.skips and not _is_acceptable(changed, new_series, series):
            return _with_culprit_kept(standing, changed)
        if not _has_same_trees(new_series, series):
            return self._afresh(changed)
        # A resolver has yet to answer in another job, or had nothing new to offer.
        return self._by_ci(changed, new_series)

    def _afresh(self, run: Run) -> Verification:
        """The branch is pushed anew in any case, so it goes onto the target's tip."""
        run = replace(self._replayer.on_base(run, run.newer_tip or run.plan.base), published=None)
        return self._locally(*self._replayer.replay(run))

    def _locally(self, run: Run, series: Series) -> Verification:
        if reason := why_untested(run, series):
            report = Report(Verdict.SKIPPED, reason)
            return self._with_ci(Verification(run=run, series=series, report=report))
        judge = self._local_judge(run)
        try:
            verification = self._until_settled(run, series, judge)
            return self._with_ci(self._with_acquittals(verification, run, judge))
        except NoVerdictError:
            report = Report(Verdict.NOT_TESTED, "the test job gave no verdict", blocked=True)
            return Verification(run=run, series=series, report=report, lacks_verdict=True)

    def _until_settled(self, run: Run, series: Series, judge: Judge) -> Verification:
        while True:
            verification = Verification(run=run, series=series, report=judge.judge(series.tree))
            if verification.report.verdict != Verdict.FAILED:
                return verification
            changed, verification = self._after_red(verification, judge)
            if changed is None or changed is run:
                return verification
            changed, new_series = self._replayer.replay(changed)
            if new_series.stop:
                return replace(verification, run=changed, series=new_series)
            if changed.skips == run.skips and _has_same_trees(new_series, series) and new_series.wanted:
                return replace(verification, run=changed, series=new_series)  # The next workflow run asks.
            if not _keeps_work_by_hand(new_series, series):
                return _with_culprit_kept(verification, changed)
            run, series = changed, new_series
            if why_untested(run, series):
                return replace(verification, run=run, series=series)

    def _after_red(self, verification: Verification, judge: Judge) -> tuple[Run | None, Verification]:
        """The run with another round or without its culprit. The same run if nothing recurs, None if it must stay."""
        run, series, report = verification.run, verification.series, verification.report
        plan = run.plan
        if plan.merge and not plan.merge.exact:
            return self._without_breaking_commits(verification, judge)
        suspects: Sequence[Pick] = series.taken
        if plan.leaves_out:
            # Only between changes: the commits of one PR need not pass one by one.
            ends = list({pick.change.sha: pick for pick in series.taken}.values())
            culprit = self._bisect(len(ends), lambda position: ends[position].tree, report, judge)
            if culprit is None:
                return run, verification
            if self._is_red_without_any_step(verification, culprit, judge):
                return None, _noted(verification, _BASE_IS_RED)
            blamed = ends[culprit.position]
            if not culprit.is_certain:
                return None, _noted(verification, f"{blamed.name}, or a pick just before it, breaks the tests.")
            suspects, report = [pick for pick in series.taken if pick.change == blamed.change], culprit.report
        pick = next((each for each in reversed(suspects) if each.resolutions), suspects[-1])
        if number := self._next_round(run, pick):
            retry = Retry(number, findings_of(report), pick.tree)
            return replace(run, retries=run.retries | {pick.key: retry}), verification
        if pick.resolved_by == ResolvedBy.HAND:
            verification = replace(verification, culprit=pick)
            note = f"{pick.name} breaks the tests. It stays in, because it was resolved by hand."
            return None, _noted(verification, note) if plan.leaves_out else verification
        return (_without(run, pick.change, report) if plan.leaves_out else None), verification

    def _without_breaking_commits(self, verification: Verification, judge: Judge) -> tuple[Run | None, Verification]:
        run = verification.run
        count = 1 + sum(pick.action == Action.COME_ALONG for pick in verification.series.picks)

        def tree_at(position: int) -> TreeId | None:
            return verification.series.tree if position == count - 1 else self._replayer.merged_tree(run, position + 1)

        culprit = self._bisect(count, tree_at, verification.report, judge)
        if culprit and self._is_red_without_any_step(verification, culprit, judge):
            return None, _noted(verification, _BASE_IS_RED)
        return _without(run, run.plan.steps[culprit.position], culprit.report) if culprit else run, verification

    @staticmethod
    def _is_red_without_any_step(verification: Verification, culprit: Culprit, judge: Judge) -> bool:
        """CI may never have built the base. The local gate always has."""
        run = verification.run
        if culprit.position > 0 or not verification.is_of_branch or run.published is None:
            return False
        unproven = {failure.name for failure in culprit.report.new_failures} - run.published.green_on_base
        return bool(unproven) and judge.probe(run.plan.base_tree).verdict != Verdict.PASSED

    def _bisect(
        self,
        count: int,
        tree_at: Callable[[int], TreeId | None],
        whole: Report,
        judge: Judge,
    ) -> Culprit | None:
        if count > 1:
            self._progress("The series is red; bisecting")
        return find_culprit(count, tree_at, whole, judge)

    def _next_round(self, run: Run, pick: Pick) -> int | None:
        if pick.resolved_by == ResolvedBy.HAND or not run.plan.options.resolve:
            return None
        had_conflicts = bool(pick.raw and pick.raw.conflicts)
        if not had_conflicts and not self._settings.resolver.repair:
            return None
        if _is_due(run, pick) and not self._replayer.may_ask_later:
            return None
        return pick.round + 1 if pick.round < self._replayer.most_rounds else None

    def _with_acquittals(self, verification: Verification, start: Run, judge: Judge) -> Verification:
        """A check with no report cannot tell one failure from another, so an earlier culprit may have been mended."""
        if verification.run.plan.policy == Policy.MERGE or verification.report.verdict != Verdict.PASSED:
            return verification
        for sha in [sha for sha in verification.run.skips if sha not in start.skips][:-1]:
            others = {each: skip for each, skip in verification.run.skips.items() if each != sha}
            run, series = self._replayer.replay(replace(verification.run, skips=others))
            if not series.stop and (report := judge.judge(series.tree)).verdict == Verdict.PASSED:
                verification = Verification(run=run, series=series, report=report)
        return verification

    def _with_ci(self, verification: Verification) -> Verification:
        """Unless something has failed already, the fork's CI has the last word."""
        series, report = verification.series, verification.report
        is_final = not series.taken or series.outcome == PickOutcome.CONFLICT or report.verdict == Verdict.FAILED
        if not self._asks_ci or is_final or verification.run.plan.options.is_rehearsal:
            return verification
        return replace(verification, report=replace(WAITING, checks=report.checks, notes=report.notes))

    def _name_of(self, tree: TreeId, series: Series) -> str:
        """For a probe's subject."""
        if tree == series.picks[0].before:
            return "none of the changes"
        name = next((pick.name for pick in series.taken if pick.tree == tree), None) or self._replayer.name_of(tree)
        return f"the changes up to upstream's {name}"


def why_untested(run: Run, series: Series) -> str | None:
    options = run.plan.options
    if series.stop or any(pick.conflicts for pick in series.taken):
        return "a conflict remains"
    if options.dry_run:
        return "a dry run"
    if options.skip_tests:
        return "--skip-tests was given"
    return None if series.taken else "there is nothing to test"


def findings_of(report: Report) -> str:
    """What a resolver is told of a red gate."""
    failures = report.new_failures
    told = [
        "\n".join(filter(None, (f"FAILED {each.name}", each.url, shorten(each.excerpt.strip(), _EXCERPT_CHARACTERS))))
        for each in failures[:_MOST_FAILURES_TOLD]
    ]
    if len(failures) > len(told):
        told.append(f"and {len(failures) - len(told)} more")
    return "\n\n".join(told)


def _is_acceptable(run: Run, series: Series, earlier: Series) -> bool:
    """Only a catch-up can publish that it took nothing. Any other PR stays, as a red draft."""
    has_content = bool(series.taken) or run.plan.policy == Policy.CATCH_UP
    return has_content and _keeps_work_by_hand(series, earlier)


def _keeps_work_by_hand(series: Series, earlier: Series) -> bool:
    by_hand = {pick.key for pick in earlier.taken if pick.resolved_by == ResolvedBy.HAND}
    if by_hand and earlier.taken[0].action == Action.MERGE:
        return series.is_merged_by_hand
    return bool(series.stop) or not any(pick.key in by_hand for pick in series.left_out)


def _is_due(run: Run, pick: Pick) -> bool:
    retry = run.retries.get(pick.key)
    return retry is not None and retry.round > pick.round


def _with_culprit_kept(verification: Verification, without: Run) -> Verification:
    run = verification.run
    culprits = [step.name for step in run.plan.steps if step.sha in without.skips.keys() - run.skips.keys()]
    return _noted(verification, f"{some(culprits)} breaks the tests. It stays in, since the PR cannot do without it.")


def _stands_on_branch(published: Published, run: Run, series: Series) -> bool:
    """Whether the fork's CI has been asked about this very series."""
    if series.stop or published.base != run.plan.base:
        return False
    return published.trees == tuple(pick.tree for pick in series.taken)


def _has_same_trees(one: Series, other: Series) -> bool:
    return [pick.tree for pick in one.taken] == [pick.tree for pick in other.taken]


def _without(run: Run, change: Change, report: Report) -> Run:
    skip = Skip(PickOutcome.FAILED, f"it breaks {some((failure.name for failure in report.new_failures), 3)}")
    return replace(run, skips=run.skips | {change.sha: skip})


def _noted(verification: Verification, note: str) -> Verification:
    return replace(verification, report=replace(verification.report, notes=(*verification.report.notes, note)))
