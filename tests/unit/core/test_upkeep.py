"""What the bot makes of an open PR of its own."""

import pytest

from reactor.gate.report import Verdict
from reactor.pulls import write as w
from reactor.pulls.read import probe_branch
from reactor.pulls.upkeep import Drift, need_of, tidying, urgent_writes, whose_turn
from tests.support.values import BRANCH, our_pull, pick, resolved, settings, with_a_persons_commit

READY = our_pull(pick(1))
DRAFT = our_pull(pick(1), draft=True)
MERGING = our_pull(pick(1), auto_merge=True)
WAITING_FOR_CI = our_pull(pick(1), draft=True, marker={"ci": Verdict.PENDING})
RESOLVED = our_pull(resolved(1), is_sealed=False)
HINGING = our_pull(pick(1), draft=True, marker={"hinges_on_its_files": True})
AUTO_MERGE = settings('pull_request.auto_merge = "squash"')


@pytest.mark.parametrize(
    ("ours", "drift", "need"),
    [
        (READY, "", "nothing"),
        (READY, "target_has_moved", "nothing"),
        (READY, "conflicts_with_target", "new-base"),
        (READY, "is_obsolete", "new-base"),
        (DRAFT, "", "nothing"),
        (READY, "conflicts_with_target was_checked", "nothing"),
        (DRAFT, "target_has_moved", "new-base"),
        (DRAFT, "target_has_moved was_checked", "nothing"),
        (DRAFT, "is_obsolete was_checked", "new-base"),
        (HINGING, "target_has_moved", "nothing"),
        (HINGING, "target_has_moved touches_its_files", "new-base"),
        (HINGING, "target_has_moved was_checked has_ci_recovered", "new-base"),
        (our_pull(pick(1), draft=True, marker={"awaits_auto_merge": True}), "target_has_moved", "nothing"),
        (our_pull(pick(1), draft=True, marker={"draft": False}), "target_has_moved", "nothing"),
        (WAITING_FOR_CI, "target_has_moved conflicts_with_target", "nothing"),
        (WAITING_FOR_CI, "target_has_moved has_news_from_ci", "verdict"),
        (WAITING_FOR_CI, "is_obsolete has_news_from_ci", "new-base"),
        (our_pull(pick(1), draft=True, marker={"ci": Verdict.FAILED}), "upstream_has_moved", "newer-upstream"),
        (our_pull(pick(1), marker={"digest": ""}), "", "verdict"),
        (our_pull(pick(1), marker={"base": "elsewhere", "tree": "tree-1"}), "", "verdict"),
        (RESOLVED, "conflicts_with_target", "nothing"),
        (RESOLVED, "has_news_from_ci", "verdict"),
        (RESOLVED, "is_obsolete", "new-base"),
        (with_a_persons_commit(DRAFT), "target_has_moved conflicts_with_target has_news_from_ci", "nothing"),
    ],
)
def test_what_a_pr_needs(ours, drift, need):
    assert need_of(ours, Drift(**dict.fromkeys(drift.split(), True)), has_turn=False, renews_drafts=True) == need


@pytest.mark.parametrize(
    ("ours", "drift", "need"),
    [
        (READY, "", "new-base"),
        (MERGING, "", "nothing"),
        (MERGING, "target_has_moved", "new-base"),
        (WAITING_FOR_CI, "has_news_from_ci", "verdict"),
        (WAITING_FOR_CI, "has_news_from_ci target_has_moved", "new-base"),
    ],
)
def test_the_pr_whose_turn_it_is_gets_a_verdict_on_the_tip(ours, drift, need):
    assert need_of(ours, Drift(**dict.fromkeys(drift.split(), True)), has_turn=True, renews_drafts=True) == need


def state(pull=(), marker=(), **drift):
    return dict(pull), dict(marker), Drift(**drift)


AWAITS = {"awaits_auto_merge": True}
BUILDS = AWAITS | {"ci": Verdict.PENDING}
BUILDS_AGAIN = BUILDS | {"has_turn": True}
IN_LINE = state(marker=AWAITS, target_has_moved=True)
TURNS = {
    "the_oldest_in_line": ([state(), IN_LINE, IN_LINE], [2], []),
    "one_on_the_tip_needs_no_build": ([IN_LINE, state(marker=AWAITS)], [2], []),
    "one_that_merges": ([IN_LINE, state({"auto_merge": True})], [2], []),
    "a_first_build_holds_nobody_up": ([state(marker=BUILDS, ci=Verdict.PENDING), IN_LINE], [2], []),
    "a_second_build_does": ([IN_LINE, state(marker=BUILDS_AGAIN, ci=Verdict.PENDING)], [], []),
    "it_has_passed": (
        [state(marker=AWAITS), state(marker=BUILDS_AGAIN, ci=Verdict.PASSED, has_news_from_ci=True)],
        [2],
        [],
    ),
    "it_has_failed": ([state(marker=BUILDS_AGAIN, ci=Verdict.FAILED, has_news_from_ci=True), IN_LINE], [2], []),
    "it_has_timed_out": ([state(marker=BUILDS_AGAIN, ci=Verdict.NOT_TESTED, has_news_from_ci=True), IN_LINE], [2], []),
    "one_in_line_has_turned_red": ([state(marker=AWAITS, ci=Verdict.FAILED, has_news_from_ci=True), IN_LINE], [2], []),
    "a_persons_draft": ([state({"draft": True}, AWAITS | {"draft": False}), IN_LINE], [2], []),
    "a_draft_with_room": ([state({"draft": True}, AWAITS), IN_LINE], [1], []),
    "a_draft_with_no_room": ([state({"draft": True}, AWAITS), IN_LINE, state(), state()], [2], []),
    "a_stuck_one_gives_way": (
        [state({"auto_merge": True}, is_idle=True), IN_LINE],
        [2],
        [w.DisableAutoMerge, w.AddComment],
    ),
    "but_not_to_nobody": ([state({"auto_merge": True}, is_idle=True)], [1], []),
    "an_outdated_one_lines_up_again": (
        [state({"auto_merge": True}, target_has_moved=True), IN_LINE],
        [2],
        [w.EditPull],
    ),
}


@pytest.mark.parametrize(("states", "taking", "writes"), TURNS.values(), ids=TURNS)
def test_one_pr_at_a_time_merges_by_itself(states, taking, writes):
    pulls = [
        our_pull(pick(number), branch=f"reactor/main/pr-{number}", marker=marker, **fields)
        for number, (fields, marker, _) in enumerate(states, 1)
    ]
    drifts = {ours.branch: drift for ours, (_, _, drift) in zip(pulls, states, strict=True)}

    turns = whose_turn(pulls, drifts, settings('pull_request.auto_merge = "squash"\nwatch.max_open = 3'))

    assert ([pulls.index(each) + 1 for each in turns.taking], list(map(type, turns.writes))) == (taking, writes)


def test_no_turn_is_for_a_persons_commits_or_a_pr_that_cannot_be_picked_or_without_the_setting():
    waiting, drifts = our_pull(pick(1), marker=AWAITS), {BRANCH: Drift()}

    assert whose_turn([waiting], drifts, AUTO_MERGE).taking == (waiting,)
    assert whose_turn([with_a_persons_commit(waiting)], drifts, AUTO_MERGE).taking == ()
    assert whose_turn([waiting], {}, AUTO_MERGE).taking == whose_turn([waiting], drifts, settings()).taking == ()


@pytest.mark.parametrize(
    ("ours", "has_moved", "is_stopped"),
    [
        (MERGING, False, False),
        (MERGING, True, True),
        (with_a_persons_commit(MERGING), False, True),
        (READY, True, False),
    ],
)
def test_auto_merge_stops_at_once_where_its_verdict_no_longer_holds(ours, has_moved, is_stopped):
    writes = urgent_writes(ours, target_has_moved=has_moved, settings=AUTO_MERGE)

    assert [type(write) for write in writes] == [w.DisableAutoMerge] * is_stopped


def test_a_branch_is_deleted_only_if_it_has_merged_as_it_is():
    merged = our_pull(pick(1), merged=True)

    assert tidying([], {BRANCH: merged.tip}, [merged.pull]) == [w.DeleteBranch(BRANCH, merged.tip)]
    assert tidying([], {BRANCH: "moved on"}, [merged.pull]) == tidying([], {BRANCH: READY.tip}, [READY.pull]) == []


def test_a_bisections_pr_ends_with_the_pr_that_it_serves():
    aside = our_pull(pick(1), branch=probe_branch(BRANCH))

    assert w.ClosePull(aside.branch) in tidying([aside], {}, [])
    assert tidying([READY, aside], {}, []) == tidying([with_a_persons_commit(aside)], {}, []) == []
