"""Chooses the checks for a pick, runs them on the base and on the pick, and gives the verdict."""

from collections.abc import Sequence

from msgspec.structs import replace

from reactor.errors import ReactorError
from reactor.gate.changed_tests import ChangedTests
from reactor.gate.judging import Judgement, judge
from reactor.gate.relevance import why_unexercised
from reactor.gate.report import CheckResult, Report, Verdict, summarize
from reactor.gate.run import RunCache
from reactor.gate.runner import CheckRunner, gate_folder
from reactor.gate.setup import GateSetup
from reactor.gate.suite import Step, Suite, build_check
from reactor.gate.triton import triton_root, triton_suite
from reactor.settings.patterns import matcher
from reactor.storage import locked


def has_checks(setup: GateSetup, tree: str) -> bool:
    tests = setup.settings.tests
    return bool(tests.checks or tests.build) or triton_root(setup, tree) is not None


class Gate:
    """Judges trees against one base. It remembers its runs, so keep one for a whole bisection."""

    def __init__(
        self, setup: GateSetup, target: str, base_tree: str, *, skip_lint: bool = False, retest: bool = False
    ) -> None:
        self._setup = setup
        self._target = target
        self._base = base_tree
        self._skip_lint = skip_lint
        self._cache = RunCache(retest=retest)

    def probe(self, tree: str) -> Report:
        """One unconfirmed run, to steer a bisection."""
        return self.judge(tree, second_try=False)

    def judge(self, tree: str, *, second_try: bool = True) -> Report:
        """The verdict, with each failure confirmed by another run from a clean state."""
        suite = self._suite(tree)
        results, obstacle, unexercised = list(suite.results), suite.obstacle, None
        if suite.steps or suite.build:
            folder = gate_folder(self._setup, self._target, suite)
            try:
                with locked(folder / "lock", lambda: self._setup.progress("Waiting for another run's gate")):
                    runner = CheckRunner(self._setup, folder, suite, self._base, self._cache)
                    runner.tidy()
                    results += self._results(runner, suite, tree, confirm=second_try)
                    runs = {step: runner.runs(step, tree) for step in suite.all_steps}
                    unexercised = why_unexercised(self._setup.repo, self._base, tree, suite, runs)
            except (ReactorError, OSError) as error:
                obstacle = f"the checks could not be run: {error}"
        if has_checks(self._setup, self._base):
            idle = "no check applies to this pick"
        else:
            idle = "no checks are configured; see [tests] in the settings"
        return summarize(results, obstacle=obstacle, idle=idle, unexercised=unexercised, notes=suite.notes)

    def _suite(self, tree: str) -> Suite:
        tests = self._setup.settings.tests
        changes = self._setup.repo.changes(self._base, tree)
        own = tuple(
            Step(check, is_own=True)
            for check in tests.checks
            if not (self._skip_lint and check.kind == "lint")
            and (not check.paths or any(matcher(check.paths)(change.path) for change in changes))
        )
        root = triton_root(self._setup, self._base)
        if root is None:
            return Suite(own, build_check(tests) if own or not tests.checks else None, tests.install)
        preset = triton_suite(self._setup, root, self._base, tree, skip_lint=self._skip_lint)
        return replace(preset, steps=preset.steps + own)

    def _results(self, runner: CheckRunner, suite: Suite, tree: str, *, confirm: bool) -> list[CheckResult]:
        repo = self._setup.repo
        on_base = [step for step in suite.all_steps if not step.file or repo.files(self._base, step.file)]
        for step in on_base:
            if not runner.runs(step, self._base):
                runner.run(step, self._base)
        results = []
        if suite.build:
            (build,) = self._settle(runner, suite.all_steps[:1], tree, confirm=confirm)
            results.append(replace(build, auxiliary=True))
            if build.verdict != Verdict.PASSED:
                return results
        return results + self._settle(runner, suite.steps, tree, confirm=confirm)

    def _settle(self, runner: CheckRunner, steps: Sequence[Step], tree: str, *, confirm: bool) -> list[CheckResult]:
        """Runs the steps on either side until each verdict rests on as many runs as it asks for."""
        changed = ChangedTests(self._setup.repo, self._setup.repo.changes(self._base, tree))
        flaky = set(runner.flaky_tests())
        judgements: dict[Step, Judgement] = {}
        side, due = tree, [step for step in steps if not runner.runs(step, tree)]
        while True:
            for step in due:
                runner.run(step, side)
            for step in steps:
                if step in due or step not in judgements:
                    judgements[step] = judge(
                        step.check,
                        runner.runs(step, self._base),
                        runner.runs(step, tree),
                        changed=changed,
                        flaked_before=flaky,
                    )
            # The base first: what it shows may spare the pick a run.
            side, due = self._base, [step for step in steps if self._base_is_due(runner, step, judgements[step])]
            if not due and confirm:
                side, due = tree, [step for step in steps if self._pick_is_due(runner, step, tree, judgements[step])]
            if not due:
                results = [judgements[step].result for step in steps]
                runner.remember_flaky([test for result in results for test in result.flaky])
                return results

    def _base_is_due(self, runner: CheckRunner, step: Step, judgement: Judgement) -> bool:
        runs = runner.runs(step, self._base)
        if not runs:
            return False  # The pick adds this test file.
        return len(runs) < judgement.base_runs or (judgement.doubts_base and not self._cache.is_fresh(runs[-1]))

    def _pick_is_due(self, runner: CheckRunner, step: Step, tree: str, judgement: Judgement) -> bool:
        runs = runner.runs(step, tree)
        # Whoever runs a failed pick again expects another try.
        is_stale = judgement.result.verdict == Verdict.FAILED and not self._cache.is_fresh(runs[-1])
        return len(runs) < judgement.pick_runs or is_stale
