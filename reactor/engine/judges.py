"""The three ways to get a tree's verdict: run the local gate, look it up, or ask the fork's CI."""

from collections.abc import Sequence

from reactor.engine.run import Build, Verdicts
from reactor.gate.gate import Gate
from reactor.gate.report import Report, Verdict
from reactor.model import TreeId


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
