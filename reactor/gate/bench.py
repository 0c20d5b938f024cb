"""A target's warm worktree: runs a step on a tree, or recalls how it went."""

import os
import platform
import shutil
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from reactor import __version__
from reactor.gate.judging import Run
from reactor.gate.junit import UnreadableReportError, read_report
from reactor.gate.python_env import python_environment
from reactor.gate.setup import GateSetup
from reactor.gate.suite import Step, Suite
from reactor.git.checkout import Checkout
from reactor.isolation.environment import inherited, own_home
from reactor.isolation.process import end_of, run_command
from reactor.settings.schema import Check
from reactor.storage import cache_folder, digest, load_cached, save

_KEPT_FILES = 500


def bench_folder(setup: GateSetup, target: str) -> Path:
    """Outside the clone, so that no tool finds the clone's files by looking upward."""
    return cache_folder() / "gate" / digest(str(setup.repo.git_dir), target)


class Bench:
    """The caller holds the folder's lock."""

    def __init__(self, setup: GateSetup, folder: Path, suite: Suite, runs: dict[str, Run], *, retest: bool) -> None:
        self._runs = runs
        self._setup = setup
        self._folder = folder
        self._suite = suite
        self._retest = retest
        self._tests = setup.settings.tests
        self._inherited = inherited(self._tests.pass_env)
        self._tree: str | None = None
        self._built: Run | None = None
        self._python_path: list[Path] | None = None

    def run(self, step: Step, tree: str, label: str, *, again: bool = False) -> Run:
        if step.file and not self._setup.repo.files(tree, step.file):
            return Run(0, {})
        key = self._key(step.check, tree, again)
        if key in self._runs:
            return self._runs[key]
        record = self._folder / "results" / f"{key}.json"
        if not self._retest and (recalled := load_cached(record, Run)):
            return recalled
        self._switch(tree)
        if step.check == self._suite.build:
            run = self._built = self._execute(step.check, key, label)
        elif self._suite.build and self._build(self._suite.build, tree, label).status != 0:
            return Run(None, trouble="the build failed")
        else:
            self._prepare()
            run = self._execute(step.check, key, label)
        # A crash or a time-out may be the machine's doing, and a red second try must stay open to a third.
        if not run.breakdown and not (again and run.status):
            save(record, run)
        self._runs[key] = run
        return run

    def tidy(self) -> None:
        for name in ("results", "logs"):
            files = sorted((self._folder / name).glob("*"), key=lambda file: file.stat().st_mtime)
            for file in files[:-_KEPT_FILES]:
                file.unlink()

    def _key(self, check: Check, tree: str, again: bool = False) -> str:
        suite = self._suite
        environment = (self._inherited, suite.install, suite.build, bool(suite.prepare), platform.uname()[2:5])
        return digest(__version__, tree, check.run, environment, again)

    def _switch(self, tree: str) -> None:
        if tree != self._tree:
            self._tree = self._built = self._python_path = None
            self._setup.fork.complete(tree)
            Checkout(self._setup.repo, self._folder / "tree").switch(tree, self._tests.keep)
            shutil.rmtree(self._folder / "home/tmp", ignore_errors=True)
            self._tree = tree

    def _build(self, build: Check, tree: str, label: str) -> Run:
        """A recalled build left no files behind, so it is run in earnest before the first step."""
        self._built = self._built or self._execute(build, self._key(build, tree), label)
        return self._built

    def _prepare(self) -> None:
        if self._suite.prepare and self._python_path is None:
            self._python_path = self._suite.prepare(self._folder / "tree", self._python)

    @cached_property
    def _python(self) -> Path | None:
        if not self._suite.install:
            return None
        # A build may install into the environment, so then it cannot be shared.
        parent = (self._folder if self._suite.build else cache_folder()) / "environments"
        return python_environment(parent, self._suite.install, self._setup.progress)

    def _execute(self, check: Check, key: str, label: str) -> Run:
        report, log = self._folder / "junit.xml", self._folder / "logs" / f"{key}.log"
        shutil.rmtree(report, ignore_errors=True)
        report.unlink(missing_ok=True)
        variables = {**self._inherited, **own_home(self._folder / "home"), "REACTOR_JUNIT": str(report)}
        if self._python:
            variables["VIRTUAL_ENV"] = str(self._python)
            variables["PATH"] = f"{self._python / 'bin'}{os.pathsep}{variables.get('PATH', os.defpath)}"
        if self._python_path:
            variables["PYTHONPATH"] = os.pathsep.join(map(str, self._python_path))
        self._setup.progress(f"Running {check.name} on {label}")
        timeout = check.timeout or self._tests.timeout
        status = run_command(check.run, self._folder / "tree", variables, log, timeout)
        run = Run(status, output=end_of(log).replace(f"{self._folder}/tree/", ""), log=str(log))
        if status is None:
            return replace(run, trouble=f"it timed out after {timeout:g} s")
        if not report.exists():
            return replace(run, trouble=_absent_report(check, status))
        try:
            return replace(run, cases=read_report(report))
        except UnreadableReportError as error:
            return replace(run, trouble=str(error))


def _absent_report(check: Check, status: int) -> str | None:
    return f"it wrote no JUnit report (exit status {status})" if "REACTOR_JUNIT" in check.run else None
