from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from reactor.engine.bisection import find_culprit
from reactor.gate.report import CheckResult, Failure, Report, Verdict


def report(*failures):
    verdict = Verdict.FAILED if failures else Verdict.PASSED
    return Report(verdict, checks=(CheckResult("unit", verdict, new_failures=tuple(map(Failure, failures))),))


class Runs:
    """A series whose trees are their positions. A failure named like its check is a crash."""

    def __init__(self, truth, mishaps=None):
        self.count = Counter()
        self._truth = truth
        self._mishaps = mishaps or {}

    def probe(self, tree):
        self.count[tree] += 1
        return self._mishaps.get(int(tree)) or self._truth(int(tree))

    def judge(self, tree):
        self.count[tree] += 1
        return self._truth(int(tree))


@given(st.integers(1, 40), st.data())
def test_one_run_that_crashes_or_fails_by_chance_never_moves_the_blame(count, data):
    culprit, unlucky = (data.draw(st.integers(0, count - 1)) for _ in range(2))
    mishap = report(data.draw(st.sampled_from(["unit", "broken"])))
    runs = Runs(lambda position: report("broken") if position >= culprit else report(), {unlucky: mishap})

    found = find_culprit(count, str, report("broken"), runs)

    assert (found.position, found.is_certain) == (culprit, True)


def test_16_steps_take_4_probes_and_a_confirmation():
    for culprit in range(16):
        runs = Runs(lambda position, culprit=culprit: report("broken") if position >= culprit else report())

        assert (find_culprit(16, str, report("broken"), runs).position, runs.count.total()) == (culprit, 5)


def test_a_failure_that_does_not_recur_has_no_culprit():
    assert find_culprit(5, str, report("broken"), Runs(lambda _: report())) is None


def test_behind_steps_that_always_crash_the_blame_is_not_certain():
    truth = [report(), report("unit"), report("broken"), report("broken")]

    found = find_culprit(4, str, report("broken"), Runs(truth.__getitem__))

    assert (found.position, found.is_certain) == (2, False)
