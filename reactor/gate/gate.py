"""Chooses the checks for a pick, runs them on the base and on the pick, and gives the verdict."""

import re
from collections.abc import Callable
from functools import cache

from msgspec.structs import replace

from reactor.errors import ReactorError
from reactor.gate.bench import Bench, bench_folder
from reactor.gate.judging import Run, after_second_try, judge
from reactor.gate.report import CheckResult, Report, Verdict, summarize
from reactor.gate.setup import GateSetup
from reactor.gate.suite import Step, Suite, build_check
from reactor.gate.triton import triton_root, triton_suite
from reactor.git.history import removed_text
from reactor.settings.patterns import matcher
from reactor.storage import locked


def has_checks(setup: GateSetup, tree: str) -> bool:
    tests = setup.settings.tests
    return bool(tests.checks or tests.build) or triton_root(setup, tree) is not None


class Gate:
    def __init__(
        self, setup: GateSetup, target: str, base_tree: str, *, skip_lint: bool = False, retest: bool = False
    ) -> None:
        self._setup = setup
        self._base = base_tree
        self._skip_lint = skip_lint
        self._retest = retest
        self._folder = bench_folder(setup, target)
        self._runs: dict[str, Run] = {}

    def probe(self, tree: str) -> Report:
        """One unconfirmed run, to steer a bisection."""
        return self.judge(tree, second_try=False)

    def judge(self, tree: str, *, second_try: bool = True) -> Report:
        suite = self._suite(tree)
        results, obstacle = list(suite.results), suite.obstacle
        if suite.steps or suite.build:
            try:
                results += self._run(suite, tree, second_try)
            except (ReactorError, OSError) as error:
                obstacle = f"the checks could not be set up: {error}"
        configured = has_checks(self._setup, self._base)
        idle = (
            "no check applies to this pick" if configured else "no checks are configured; see [tests] in the settings"
        )
        return summarize(results, obstacle, idle, suite.notes)

    def _suite(self, tree: str) -> Suite:
        tests = self._setup.settings.tests
        changes = self._setup.repo.changes(self._base, tree)
        own = tuple(
            Step(check)
            for check in tests.checks
            if not (self._skip_lint and check.kind == "lint")
            and (not check.paths or any(matcher(check.paths)(change.path) for change in changes))
        )
        root = triton_root(self._setup, self._base)
        if root is None:
            return Suite(own, build_check(tests) if own or not tests.checks else None, tests.install)
        preset = triton_suite(self._setup, root, self._base, tree, skip_lint=self._skip_lint)
        return replace(preset, steps=preset.steps + own)

    def _run(self, suite: Suite, tree: str, second_try: bool) -> list[CheckResult]:
        steps = [Step(suite.build), *suite.steps] if suite.build else list(suite.steps)
        is_edited = self._edited_tests(tree)
        results = []
        with locked(self._folder / "lock", lambda: self._setup.progress("Waiting for another run's gate")):
            bench = Bench(self._setup, self._folder, suite, self._runs, retest=self._retest)
            on_base = [bench.run(step, self._base, "the base") for step in steps]
            for step, base in zip(steps, on_base, strict=True):
                run = bench.run(step, tree, "the pick")
                result = judge(step.check, base, run, is_edited)
                if second_try and result.verdict == Verdict.FAILED:
                    run = bench.run(step, tree, "the pick again", again=True)
                    result = after_second_try(result, judge(step.check, base, run, is_edited), run)
                results.append(replace(result, auxiliary=step.check == suite.build))
                if step.check == suite.build and result.verdict != Verdict.PASSED:
                    break
            bench.tidy()
        return results

    def _edited_tests(self, tree: str) -> Callable[[str], bool]:
        repo = self._setup.repo

        @cache
        def removed_words() -> set[str]:
            return set(re.findall(r"\w+", removed_text(repo, self._base, tree)))

        def is_edited(test: str) -> bool:
            """The pick deletes the test's file, or a line that names it, or edits the file of a table of cases."""
            name, has_cases, _ = test.partition("[")
            function = name.rpartition("::")[2]
            for change in repo.changes(self._base, tree):
                stem = change.path.rpartition("/")[2].partition(".")[0]
                if (change.new is None or has_cases) and stem in re.split(r"[./:]+", name):
                    return True
            return function in removed_words()

        return is_edited
