"""Every guard on a write, as a row: what a run proposes, how the world stands, and what is then written."""

import pytest
from msgspec.structs import replace

from reactor.gate.report import CheckResult, Report, Verdict
from reactor.plan.plan import Findings, Withdrawal
from reactor.plan.request import Lease, Options, Origin, Policy
from reactor.plan.series import Emptied
from reactor.pulls import write as w
from reactor.pulls.case import Proposal, World
from reactor.pulls.decide import PlanAgain, decide, free_branch
from reactor.pulls.marker import Marker, marker_in
from reactor.pulls.read import OurPull, probe_branch
from reactor.pulls.text import with_footer
from reactor.pulls.write import Reach
from reactor.resolve.resolution import Confidence, ResolvedBy
from tests.support import values as v
from tests.support.values import BRANCH, FAILED, PASSED, TIP, WAITING, conflicted, our_pull, pick, resolved, untaken

AUTO_MERGE = 'pull_request.auto_merge = "squash"'
TRUSTING = "resolver.ready = true"
READY = "push success open-ready"
DRAFT = "push success open-draft"
BUILDS_AGAIN = {"ci": Verdict.PENDING, "has_turn": True}
BUNDLE = "reactor/main/bundle-1"
NO_PULL = OurPull(BRANCH)
OLDER = pick(1, tree="older")
COULD_NOT_RUN = Report(Verdict.NOT_TESTED, blocked=True)
PASSED_BUT_FOR_ONE = Report(Verdict.PASSED, checks=(CheckResult("unit", Verdict.NOT_TESTED, blocked=True),))


def ruling(picks=None, *, report=PASSED, ours=NO_PULL, settings="", request=(), plan=(), proposal=(), **world):
    """The last three are the fields that differ from a person's run, in a world that has not changed under it."""
    picks = picks or [pick(1)]
    planned = replace(v.plan(picks, **{"lease": ours.lease} | dict(request)), **dict(plan))
    series = v.series(*picks)
    proposed = Proposal(
        plan=planned,
        series=series,
        report=report,
        commits=v.commits_of(series.taken),
        marker=Marker(),
        describe=lambda warnings, marker, commits: with_footer("A title", " ".join(["Prose", *warnings]), [], marker),
    )
    usual = {"reach": Reach.PULL_REQUEST, "target_tip": TIP, "wanted": tuple(planned.wanted)}
    return decide(replace(proposed, **dict(proposal)), World(ours=ours, **usual | world), v.settings(settings))


def word_for(write):
    match write:
        case w.OpenPull() | w.SetDraft():
            return ("open-" if isinstance(write, w.OpenPull) else "") + ("draft" if write.draft else "ready")
        case w.SetStatus():
            return write.state
    return {
        w.Push: "push",
        w.SetLocalBranch: "local",
        w.DeleteBranch: "delete",
        w.EditPull: "edit",
        w.AddComment: "comment",
        w.ClosePull: "close",
        w.Supersede: "supersede",
        w.EnableAutoMerge: "auto-merge",
        w.DisableAutoMerge: "no-auto-merge",
    }[type(write)]


def written(**case):
    """The writes in order, or the code of the refusal. Labels and people are added to every PR."""
    ruled = ruling(**case)
    if isinstance(ruled, PlanAgain):
        return "plan-again"
    words = [word_for(write) for write in ruled.writes if not isinstance(write, w.AddExtras)]
    return " ".join([*words, *([ruled.error.code] if ruled.error else [])])


def rows(**named):
    return pytest.mark.parametrize(("case", "expected"), named.values(), ids=named)


def by(origin, **request):
    return {"origin": origin, **request}


def beside(**fields):
    return {"others": (our_pull(pick(2), **{"branch": "reactor/main/pr-2"} | fields),)}


@rows(
    a_clean_pass=({}, READY),
    a_conflict=({"picks": [conflicted(1)]}, "push failure open-draft"),
    a_failure=({"report": FAILED}, "push failure open-draft"),
    a_check_that_could_not_run=({"report": COULD_NOT_RUN}, "push error open-draft"),
    no_check_applies=({"report": Report(Verdict.NOT_TESTED)}, "push open-ready"),
    waiting_for_ci=({"report": WAITING}, "push pending open-draft"),
    waiting_where_ci_skips_drafts=(
        {"report": WAITING, "settings": "tests.ci_draft = false"},
        "push pending open-ready",
    ),
    waiting_for_a_build_that_its_release_started=(
        {"report": WAITING, "ours": our_pull(pick(1)), "proposal": {"is_on_branch": True}},
        "pending edit",
    ),
    reactors_own_files=({"picks": [pick(1, paths=(".reactor/config.toml",))]}, DRAFT),
    a_path_to_warn_of=({"picks": [pick(1, paths=("ci/run",))], "settings": 'paths.warn = ["ci/**"]'}, DRAFT),
    reverted_upstream=({"plan": {"findings": Findings(reverts={v.sha(1): pick(2).commit})}}, DRAFT),
    with_its_revert=(
        {"picks": [pick(1), pick(2)], "plan": {"findings": Findings(reverts={v.sha(1): pick(2).commit})}},
        READY,
    ),
    perhaps_landed=({"plan": {"findings": Findings(cautions={v.sha(1): "Check that first."})}}, DRAFT),
    doubted_by_the_review=({"picks": [pick(1, cautions=("It lacks a name.",))]}, DRAFT),
    without_its_fixups=({"picks": [pick(1, fixup_complaint="They have not run.")]}, DRAFT),
    emptied_by_a_tool=({"picks": [pick(1), replace(untaken(2, "present"), emptied=Emptied.BY_A_TOOL)]}, DRAFT),
    half_way=({"request": {"is_unfinished": True}}, DRAFT),
    resolved_by_hand=({"picks": [resolved(1)]}, READY),
    by_a_model=({"picks": [resolved(1, ResolvedBy.MODEL)]}, DRAFT),
    by_a_trusted_model=({"picks": [resolved(1, ResolvedBy.MODEL)], "settings": TRUSTING}, READY),
    by_the_rules=({"picks": [resolved(1, ResolvedBy.RULES)], "settings": TRUSTING}, DRAFT),
    by_an_unsure_model=(
        {"picks": [resolved(1, ResolvedBy.MODEL, confidence=Confidence.UNSURE)], "settings": TRUSTING},
        DRAFT,
    ),
    by_a_model_that_edits_a_test=(
        {"picks": [resolved(1, ResolvedBy.MODEL, ("x", "tests/test_x.py"))], "settings": TRUSTING},
        DRAFT,
    ),
    by_a_model_and_untested=(
        {"picks": [resolved(1, ResolvedBy.MODEL)], "settings": TRUSTING, "report": Report(Verdict.SKIPPED)},
        "push open-draft",
    ),
)
def test_ready_or_a_draft(case, expected):
    assert written(**case) == expected


@rows(
    a_clean_pass=({}, f"{READY} auto-merge"),
    on_a_moved_target=({"target_tip": "newer"}, READY),
    past_a_check_that_could_not_run=({"report": PASSED_BUT_FOR_ONE}, READY),
    untested=({"report": Report(Verdict.SKIPPED)}, "push open-ready"),
    a_resolution=({"picks": [resolved(1)]}, READY),
    a_draft=({"picks": [pick(1, cautions=("It lacks a name.",))]}, DRAFT),
    while_another_merges=({"others": (our_pull(pick(2), branch="reactor/main/pr-2", auto_merge=True),)}, READY),
    while_another_is_built_for_its_turn=(beside(marker=BUILDS_AGAIN), READY),
    while_that_build_is_outdated_anyway=(
        beside(marker=BUILDS_AGAIN) | {"target_tip": "newer", "plan": {"base": "newer"}},
        f"{READY} auto-merge",
    ),
    while_another_has_its_first_build=(beside(marker={"ci": Verdict.PENDING}), f"{READY} auto-merge"),
    while_a_person_merges_their_own=(
        {"others": (v.with_a_persons_commit(*beside(auto_merge=True)["others"]),)},
        f"{READY} auto-merge",
    ),
    before_ci_has_passed=({"report": WAITING, "settings": "tests.ci_draft = false"}, "push pending open-ready"),
    a_draft_that_a_person_made=({"ours": our_pull(pick(1), draft=True, marker={"draft": False})}, "success edit"),
    it_stops_before_a_conflict_is_pushed=(
        {"picks": [conflicted(1)], "ours": our_pull(OLDER, auto_merge=True)},
        "no-auto-merge edit draft push failure edit",
    ),
    it_stops_during_any_push=({"ours": our_pull(OLDER, auto_merge=True)}, "no-auto-merge push success edit auto-merge"),
)
def test_auto_merge(case, expected):
    assert written(**case | {"settings": f"{AUTO_MERGE}\n{case.get('settings', '')}"}) == expected


AGAIN = {"request": by(Origin.UPKEEP, moves_to_tip=True)}
ON_BRANCH = {"proposal": {"is_on_branch": True}}


@rows(
    a_first_build=({}, (True, False)),
    a_second_build=({"ours": our_pull(OLDER)}, (True, True)),
    a_second_build_out_of_turn=({"ours": our_pull(OLDER)} | beside(auto_merge=True), (True, False)),
    it_goes_on=({"ours": our_pull(pick(1), marker=BUILDS_AGAIN)} | ON_BRANCH, (True, True)),
    it_fails=({"ours": our_pull(pick(1), marker=BUILDS_AGAIN), "report": FAILED} | ON_BRANCH, (False, False)),
    it_is_bisected=(
        {"ours": our_pull(pick(1), marker=BUILDS_AGAIN), "proposal": {"is_on_branch": True, "is_bisecting": True}},
        (False, False),
    ),
    it_passes_too_late=(
        {"ours": our_pull(pick(1), marker=BUILDS_AGAIN), "report": PASSED, "target_tip": "newer"} | ON_BRANCH,
        (True, False),
    ),
    a_resolution=({"ours": our_pull(OLDER), "picks": [resolved(1)]}, (False, False)),
)
def test_who_is_in_line_and_who_has_the_turn(case, expected):
    marker = ruling(**{"report": WAITING, "settings": AUTO_MERGE} | case).text.marker

    assert (marker.awaits_auto_merge, marker.has_turn) == expected


def earlier(*, marker=(), **case):
    """The draft that a run on an older base has left."""
    told = {"diagnosis": ruling(**case).text.marker.diagnosis} | dict(marker)
    return {"ours": our_pull(OLDER, draft=True, marker=told), "brings_the_same": True} | case


CONFLICT_DRAFT = earlier(picks=[conflicted(1)])
RED_IN_CI = earlier(report=WAITING, marker={"ci": Verdict.FAILED})


@rows(
    the_same_conflict=(CONFLICT_DRAFT, "edit"),
    another_conflict=(CONFLICT_DRAFT | {"brings_the_same": False}, "push failure edit"),
    no_conflict_any_more=(CONFLICT_DRAFT | {"picks": [pick(1)]}, "push success edit ready edit"),
    a_rewritten_target=(CONFLICT_DRAFT | {"has_our_base": False}, "push failure edit"),
    a_person_asks=(CONFLICT_DRAFT | {"request": {}}, "push failure edit"),
    the_same_failure=(earlier(report=FAILED), "edit"),
    no_failure_any_more=(earlier(report=FAILED) | {"report": PASSED}, "push success edit ready edit"),
    the_same_caution=(earlier(picks=[pick(1, cautions=("It lacks a name.",))]), "edit"),
    no_caution_any_more=(
        earlier(picks=[pick(1, cautions=("It lacks a name.",))]) | {"picks": [pick(1)]},
        "push success edit ready edit",
    ),
    the_same_proposal=(earlier(picks=[resolved(1, ResolvedBy.RULES)]), "edit"),
    red_in_ci=(RED_IN_CI, "edit"),
    ci_has_recovered=(RED_IN_CI | {"has_ci_recovered": True}, "push pending edit"),
    clean_now_but_out_of_turn=(
        CONFLICT_DRAFT | beside(auto_merge=True) | {"picks": [pick(1)], "settings": AUTO_MERGE},
        "edit",
    ),
    out_of_turn_with_a_refused_pick=(
        {"ours": our_pull(OLDER, pick(3)), "settings": AUTO_MERGE} | beside(auto_merge=True),
        "edit draft push success edit ready edit",
    ),
)
def test_no_push_only_restarts_ci(case, expected):
    assert written(**AGAIN | case) == expected


@rows(
    the_same_conflict=(CONFLICT_DRAFT, False),
    out_of_turn=({"ours": our_pull(OLDER)} | beside(auto_merge=True), True),
    no_conflict_drafts=(
        {
            "ours": our_pull(OLDER, marker={"awaits_auto_merge": True}),
            "picks": [conflicted(1)],
            "settings": 'on_conflict = "stop"',
        },
        False,
    ),
    an_error=({"ours": our_pull(OLDER, marker={"awaits_auto_merge": True}), "picks": [untaken(1, "error")]}, False),
)
def test_a_pr_that_is_left_as_it_is_notes_the_tip_and_whether_it_is_in_line(case, expected):
    (edit,) = ruling(**AGAIN | {"settings": AUTO_MERGE} | case).writes

    assert (marker_in(edit.body).checked_on, marker_in(edit.body).awaits_auto_merge) == (TIP, expected)


@rows(
    the_target_was_rewritten=({"has_base": False}, "plan-again"),
    the_pick_was_refused_or_picked=({"wanted": ()}, "plan-again"),
    its_change_has_landed=({"has_arrived": True}, "plan-again"),
    the_bundle_that_held_it_is_gone=({"proposal": {"is_futile": True}}, "plan-again"),
    ci_has_turned_red=({"has_news_from_ci": True}, "plan-again"),
    the_pr_has_ended=({"request": {"lease": our_pull(OLDER).lease}}, ""),
    another_run_pushed=({"ours": our_pull(OLDER), "request": {"lease": Lease(BRANCH)}}, "branch-moved"),
    another_run_pushed_the_same=({"ours": our_pull(pick(1)), "request": {"lease": Lease(BRANCH)}}, "success edit"),
    a_resolution_was_published=(
        {"ours": our_pull(resolved(1, tree="theirs")), "request": by(Origin.PAUSE, lease=our_pull(OLDER).lease)},
        "branch-has-work",
    ),
    the_bot_is_overtaken=({"ours": our_pull(OLDER), "request": by(Origin.SCHEDULE, lease=Lease(BRANCH))}, ""),
    a_verdict_on_an_older_branch=(
        {
            "ours": our_pull(pick(1)),
            "request": by(Origin.UPKEEP, lease=our_pull(OLDER).lease),
            "proposal": {"is_on_branch": True},
        },
        "",
    ),
)
def test_a_world_that_has_changed_under_the_run(case, expected):
    assert written(**case) == expected


def test_a_run_is_planned_again_once_another_pr_has_taken_over_one_of_its_picks():
    picks = [pick(1), pick(2)]
    now = replace(v.plan(picks), findings=Findings(taken_over={v.sha(2): 7}))
    assert written(picks=picks, wanted=tuple(now.wanted)) == "plan-again"


PERSONS = v.with_a_persons_commit(our_pull(OLDER))
RESOLVERS = our_pull(resolved(1, tree="theirs"), is_sealed=False)
IN_A_BUNDLE = {"ours": our_pull(resolved(1), pick(2), marker={"bundle": True}), "proposal": {"by_hand": {v.sha(1)}}}


@rows(
    a_commit=({"ours": PERSONS}, "branch-has-work"),
    a_commit_and_the_schedule=({"ours": PERSONS, "request": by(Origin.SCHEDULE)}, ""),
    a_commit_and_a_worktree=({"ours": PERSONS, "request": by(Origin.PAUSE)}, "branch-has-work"),
    an_amendment=({"ours": our_pull(OLDER, is_sealed=False)}, "branch-has-work"),
    a_resolution=({"ours": RESOLVERS}, "branch-has-work"),
    a_resolution_and_a_worktree=(
        {"ours": RESOLVERS, "picks": [resolved(1)], "request": by(Origin.PAUSE)},
        "push success edit",
    ),
    another_base=({"ours": our_pull(OLDER, base="release")}, "branch-has-work"),
    a_resolution_that_is_carried=(IN_A_BUNDLE | {"picks": [resolved(1), pick(2, tree="new")]}, "push success edit"),
    one_that_is_dropped=(IN_A_BUNDLE | {"picks": [pick(2)]}, "branch-has-work"),
    one_that_no_longer_fits=(IN_A_BUNDLE | {"picks": [untaken(1, "conflict"), pick(2)]}, "branch-has-work"),
    the_bot_says_so_and_holds_it_back=(
        IN_A_BUNDLE | {"picks": [untaken(1, "conflict"), pick(2)], "request": by(Origin.UPKEEP)},
        "edit draft comment",
    ),
)
def test_a_persons_work_stays(case, expected):
    assert written(**case) == expected


PRESENT = [untaken(1, "present")]
STOPS = 'on_conflict = "stop"\non_test_failure = "stop"'


@rows(
    present=({"picks": PRESENT}, ""),
    present_with_a_pr=({"picks": PRESENT, "ours": our_pull(OLDER)}, "close comment"),
    the_bot_tidies_up=(
        {"picks": PRESENT, "ours": our_pull(OLDER), "request": by(Origin.UPKEEP)},
        "close comment delete",
    ),
    with_a_persons_commit=({"picks": PRESENT, "ours": PERSONS}, "edit draft comment"),
    with_a_persons_resolution=({"picks": PRESENT, "ours": RESOLVERS}, "edit draft comment"),
    with_a_pick_that_this_run_did_not_judge=({"picks": PRESENT, "ours": our_pull(OLDER, pick(2))}, ""),
    an_error=({"picks": [untaken(1, "error")], "ours": our_pull(OLDER)}, ""),
    a_dry_run=({"picks": PRESENT, "ours": our_pull(OLDER), "reach": Reach.NOWHERE}, ""),
    no_conflict_drafts=({"picks": [conflicted(1)], "settings": STOPS}, ""),
    no_red_drafts=({"report": FAILED, "settings": STOPS}, ""),
    a_pr_that_turns_red=({"report": FAILED, "settings": STOPS, "ours": our_pull(OLDER)}, "close comment"),
    a_pr_whose_check_could_not_run=({"report": COULD_NOT_RUN, "settings": STOPS, "ours": our_pull(OLDER)}, ""),
    a_pr_that_ci_fails=(
        {
            "report": FAILED,
            "settings": STOPS,
            "ours": our_pull(pick(1)),
            "proposal": {"is_on_branch": True, "marker": Marker(ci=Verdict.FAILED)},
        },
        "edit draft failure edit close",
    ),
)
def test_what_is_closed_or_never_opened(case, expected):
    assert written(**case) == expected


def test_a_pr_of_a_withdrawn_change_is_closed_with_the_reason():
    withdrawn = {"steps": (), "withdrawn": (Withdrawal(v.change(1), "it is wont-port on main by now"),)}

    closing, comment = ruling(PRESENT, ours=our_pull(OLDER), plan=withdrawn).writes

    assert closing == w.ClosePull(BRANCH) and "#1: it is wont-port on main by now" in comment.text


HOLDING = {"others": (our_pull(pick(1), pick(2), branch=BUNDLE),)}
AS_A_BUNDLE = {"picks": [pick(1), pick(2)], "ours": OurPull(BUNDLE), "request": {"policy": Policy.BUNDLE}}


@rows(
    an_open_bundle_holds_it=(HOLDING, ""),
    a_person_insists=(HOLDING | {"request": {"options": Options(force=True)}}, READY),
    the_bundle_holds_others=({"others": (our_pull(pick(2), branch=BUNDLE),)}, READY),
    a_bundle_replaces_a_draft=(AS_A_BUNDLE | {"others": (our_pull(OLDER, draft=True),)}, f"{READY} supersede"),
    but_not_a_ready_pr=(AS_A_BUNDLE | {"others": (our_pull(OLDER),)}, READY),
    nor_a_persons_draft=(AS_A_BUNDLE | {"others": (v.with_a_persons_commit(our_pull(OLDER, draft=True)),)}, READY),
)
def test_one_pr_for_a_change(case, expected):
    assert written(**case) == expected


@pytest.mark.parametrize(
    ("holds", "merged", "expected"), [([], [], BUNDLE), ([1], [], BUNDLE), ([1, 2], [], "other"), ([1, 2], [2], BUNDLE)]
)
def test_a_branch_is_taken_only_if_no_other_pick_waits_on_it(holds, merged, expected):
    usual = our_pull(*map(pick, holds), branch=BUNDLE) if holds else OurPull(BUNDLE)

    assert free_branch(usual, "other", {v.sha(1)}, lambda sha: sha in map(v.sha, merged)) == expected


@rows(
    beside_a_ready_pr=(beside(), ""),
    beside_a_draft=(beside(draft=True), READY),
    beside_a_red_pr_where_there_are_no_drafts=(beside(marker={"draft": True}), READY),
    beside_one_that_waits_for_ci=(beside(draft=True, marker={"ci": Verdict.PENDING}), ""),
    beside_a_decision=(beside(branch="reactor/main/decision-pr-2"), READY),
    a_draft_beside_a_ready_pr=(beside() | {"picks": [conflicted(1)]}, "push failure open-draft"),
    a_draft_beside_a_draft=(beside(draft=True) | {"picks": [conflicted(1)]}, ""),
    a_draft_that_would_turn_ready=(beside() | {"ours": our_pull(OLDER, draft=True)}, ""),
    a_ready_pr_may_always_turn_draft=(
        beside(draft=True) | {"picks": [conflicted(1)], "ours": our_pull(OLDER)},
        "edit draft push failure edit",
    ),
    a_person_has_no_limit=(beside() | {"request": {}}, READY),
)
def test_the_bots_limits(case, expected):
    limited = {"settings": "watch = { max_open = 1, max_drafts = 1 }", "request": by(Origin.SCHEDULE)}

    assert written(**limited | case) == expected


@rows(
    a_dry_run=({"reach": Reach.NOWHERE}, ""),
    no_submit=({"reach": Reach.LOCAL_BRANCH}, "local"),
    no_forge=({"reach": Reach.PUSHED}, "push"),
    a_draft_is_released_last=({"ours": our_pull(OLDER, draft=True)}, "push success edit ready edit"),
    a_pr_that_loses_a_pick_is_a_draft_meanwhile=(
        {"ours": our_pull(OLDER, pick(2))},
        "edit draft push success edit ready edit",
    ),
)
def test_the_order_and_the_reach_of_the_writes(case, expected):
    assert written(**case) == expected


def test_the_same_again_writes_nothing():
    published = our_pull(pick(1), marker={"digest": ruling().text.marker.digest})

    assert written(ours=published) == ""


@pytest.mark.parametrize(
    ("is_draft", "ci_draft", "branch"),
    [(True, "true", BRANCH), (True, "false", probe_branch(BRANCH)), (False, "true", probe_branch(BRANCH))],
)
def test_a_step_of_a_bisection_is_never_on_a_pr_that_can_be_merged_as_the_whole(is_draft, ci_draft, branch):
    picks, probe = [pick(1), pick(2)], v.commit("probe", "tree-1", "parent", "Find what breaks CI")

    ruled = ruling(
        picks,
        report=WAITING,
        ours=our_pull(*picks, draft=is_draft),
        settings=f"tests.ci_draft = {ci_draft}",
        proposal={"is_on_branch": True, "is_bisecting": True, "probe": probe},
        aside=OurPull(probe_branch(BRANCH)),
    )

    assert [(each.branch, each.commit) for each in ruled.writes if isinstance(each, w.Push)] == [(branch, "probe")]
    assert ruled.text.marker.draft
