"""The two judges of a series: the local gate, and the fork's CI with what it has built."""

import time
from collections.abc import Sequence

from reactor.engine.run import Build, Built, Verdicts
from reactor.forge.protocol import CiCheck, Forge
from reactor.gate.ci import WAITING, is_running, judge_ci, only_on_base
from reactor.gate.gate import Gate
from reactor.gate.report import Report, Verdict
from reactor.model import Commit, CommitId, TreeId
from reactor.pulls.read import OurPull, PullReader, probe_branch
from reactor.pulls.readiness import failed_before_ci
from reactor.workspace import Target


class NoVerdictError(Exception):
    """The run has to wait for someone to test a tree."""

    def __init__(self, tree: TreeId, *, is_under_way: bool = False) -> None:
        self.tree = tree
        self.is_under_way = is_under_way


class LocalJudge:
    """Looks a verdict up in `verdicts`. With a gate, it runs that for any other tree, and adds the result."""

    def __init__(self, verdicts: Verdicts, gate: Gate | None) -> None:
        self._verdicts = verdicts
        self._gate = gate

    def probe(self, tree: TreeId) -> Report:
        if tree in self._verdicts.confirmed:
            return self._verdicts.confirmed[tree]
        if tree not in self._verdicts.probes:
            self._verdicts.probes[tree] = self._gate_for(tree).probe(tree)
        return self._verdicts.probes[tree]

    def screen(self, tree: TreeId) -> Report:
        verdicts = self._verdicts
        if tree not in verdicts.confirmed and tree not in verdicts.screened:
            report = self._gate_for(tree).screen(tree)
            (verdicts.screened if report.verdict == Verdict.FAILED else verdicts.confirmed)[tree] = report
        return verdicts.confirmed.get(tree) or verdicts.screened[tree]

    def judge(self, tree: TreeId) -> Report:
        if tree not in self._verdicts.confirmed:
            self._verdicts.confirmed[tree] = self._gate_for(tree).judge(tree)
        return self._verdicts.confirmed[tree]

    def _gate_for(self, tree: TreeId) -> Gate:
        if self._gate is None:
            raise NoVerdictError(tree)
        return self._gate


class CiJudge:
    """Reads the builds of a PR's branch. A tree's second build confirms its first."""

    def __init__(self, builds: Sequence[Build]) -> None:
        self._builds = builds

    def probe(self, tree: TreeId) -> Report:
        return self._build(tree, 0)

    def judge(self, tree: TreeId) -> Report:
        return self._build(tree, 1)

    def _build(self, tree: TreeId, number: int) -> Report:
        reports = [build.report for build in self._builds if build.tree == tree]
        finished = [report for report in reports if report.verdict != Verdict.PENDING]
        if len(finished) > number:
            return finished[number]
        raise NoVerdictError(tree, is_under_way=self._builds[-1].report.verdict == Verdict.PENDING)


def read_builds(target: Target, ours: OurPull, pulls: PullReader) -> Built | None:
    """None where the PR does not ask CI, or CI has no say because the series failed before it was pushed."""
    forge, marker, series = target.fork.forge, ours.marker, ours.series
    if not (forge and target.settings.tests.ci and marker and marker.ci and series and ours.base):
        return None
    on_base, on_head = forge.checks(ours.base), forge.checks(series[-1].sha)
    if failed_before_ci(on_head):
        return None
    aside = pulls.at(target.name, probe_branch(ours.branch))
    probes = sorted((*(aside.probes if aside.base == ours.base else ()), *ours.probes), key=lambda each: each.committed)
    return Built(
        base=ours.base,
        base_tree=target.fork.repo.tree_of(ours.base),
        commits=tuple(commit.sha for commit in series),
        trees=tuple(commit.tree for commit in series),
        builds=(
            Build(series[-1].tree, _report(target, forge, series[-1], on_head, on_base)),
            *(Build(probe.tree, _probe_report(target, forge, probe, on_base)) for probe in probes),
        ),
        local_checks=marker.local,
    )


def has_news(target: Target, ours: OurPull, built: Built | None) -> bool:
    """Whether CI has said something that the PR does not tell yet."""
    told = ours.marker.ci if ours.marker else None
    if not target.settings.tests.ci:
        # With tests.ci taken out of the settings, nothing would ever end the wait.
        return told == Verdict.PENDING and not ours.resolved_by_hand
    if built is None:
        return False
    whole, *probes = built.builds
    if probes and whole.report.verdict == Verdict.FAILED:
        return probes[-1].report.verdict != Verdict.PENDING
    return bool(probes) or whole.report.verdict != told


def has_recovered(target: Target, ours: OurPull, tip: CommitId) -> bool:
    """Whether CI gave the PR no verdict on a base that was not green, and the target's `tip` is green."""
    forge, patterns = target.fork.forge, target.settings.tests.ci
    if not (forge and patterns and ours.base and ours.marker and ours.marker.ci == Verdict.NOT_TESTED):
        return False

    def is_green(sha: CommitId) -> bool:
        report = judge_ci(forge.checks(sha), (), patterns, is_overdue=False, may_start_more=False)
        return report.verdict == Verdict.PASSED

    return is_green(tip) and not is_green(ours.base)


def _report(
    target: Target, forge: Forge, commit: Commit, on_head: Sequence[CiCheck], on_base: Sequence[CiCheck]
) -> Report:
    patterns, is_overdue = target.settings.tests.ci, _is_overdue(target, commit)
    may_start_more = is_running(on_head)
    if only_on_base(on_head, on_base, patterns) and not may_start_more:
        may_start_more = forge.has_running_suites(commit.sha)
        # A suite may have ended since its checks were read.
        on_head = on_head if may_start_more else forge.checks(commit.sha)
    return judge_ci(on_head, on_base, patterns, is_overdue=is_overdue, may_start_more=may_start_more)


def _probe_report(target: Target, forge: Forge, probe: Commit, on_base: Sequence[CiCheck]) -> Report:
    """A step of a bisection is judged only once all its checks have ended, since any of them may be the one."""
    report = _report(target, forge, probe, forge.checks(probe.sha), on_base)
    is_unfinished = any(check.verdict == Verdict.PENDING for check in report.checks)
    return WAITING if is_unfinished and not _is_overdue(target, probe) else report


def _is_overdue(target: Target, commit: Commit) -> bool:
    return time.time() - commit.committed > target.settings.tests.ci_timeout
