"""A short run of random stories, and the stories that once broke a promise. Each step checks the promises."""

import pytest

from tests.simulation.machine import simulate
from tests.simulation.story import Story


def test_random_stories_break_no_promise():
    tally = simulate(stories=10, seed=1)

    assert not tally.failures, "\n\n".join(map(str, tally.failures))
    assert tally.stories == 10 and tally.events["a pause"] and tally.events["a PR is merged"]


def test_a_second_person_does_not_replace_a_published_resolution():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("upstream_merges", number=2)
        story.do("person_catches_up", person="ann")
        story.do("person_catches_up", person="bob")
        story.do("person_continues", person="ann")
        story.do("person_continues", person="bob")
        if "bob" in story.pauses:
            story.do("person_continues", person="bob")


def test_an_ignored_file_of_a_resolution_is_not_deleted_unseen():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_resolves", person="ann", pr=1)
        story.do("person_edits", person="ann", ignored_file=True)
        story.do("person_continues", person="ann")


def test_a_stashed_pick_is_not_present():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_catches_up", person="ann")
        story.do("person_stashes", person="ann")
        story.do("person_continues", person="ann")


@pytest.mark.parametrize(
    ("step", "arguments"),
    [
        ("maintainer_decides", {"pr": 2, "decision": "wont-port"}),
        ("upstream_reverts", {"number": 3, "pr": 2}),
    ],
)
def test_what_becomes_unwanted_during_a_pause_is_not_published(step, arguments):
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("upstream_merges", number=2)
        story.do("person_catches_up", person="ann")
        story.do(step, **arguments)
        story.do("person_continues", person="ann")


def test_a_file_that_is_purged_during_a_pause_does_not_come_back():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_resolves", person="ann", pr=1)
        story.do("maintainer_purges")
        story.do("person_continues", person="ann")


def test_what_is_refused_between_the_phases_is_not_published():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("bot_plans")
        story.do("maintainer_decides", pr=1, decision="wont-port")
        story.do("bot_tests_and_publishes")


def test_a_bundle_takes_no_half_of_a_rebase_merged_pr():
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1, kind="conflict", method="rebase")
        story.do("bot_polls")


def test_a_merge_does_not_stop_inside_a_rebase_merged_pr():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict", method="rebase")
        story.do("person_merges_upstream", person="ann", pause=False)


def test_what_lands_between_the_phases_gets_no_second_pr():
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2)
        story.do("bot_plans", backport=2)
        story.do("bot_polls")
        story.do("maintainer_merges")
        story.do("bot_tests_and_publishes")


def test_a_probe_is_not_on_a_ready_pr():
    with Story(bundle=True, ci=True, ci_draft=False) as story:
        story.do("upstream_merges", number=1, kind="broken")
        story.do("upstream_merges", number=2)
        story.do("bot_polls")
        story.do("bot_polls", ci="reports")


def test_a_decision_counts_for_a_pr_whose_commit_upstream_has_amended():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("upstream_rewrites", how="amends")
        story.do("person_resolves", person="ann", pr=1)
        story.do("maintainer_decides", pr=1, decision="defer")
        story.do("person_continues", person="ann")


def test_what_a_merge_brings_between_the_phases_gets_no_pr():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_merges_upstream", person="bob")
        story.do("bot_plans")
        story.do("person_continues", person="bob")
        story.do("maintainer_merges", which="newest", method="merge")
        story.do("bot_tests_and_publishes")


def test_a_persons_commit_on_the_branch_of_a_bisection_stays():
    with Story(bundle=True, ci=True, ci_draft=False) as story:
        story.do("upstream_merges", number=1, kind="broken")
        story.do("bot_polls")
        story.do("bot_plans", ci="reports")
        story.do("bot_polls")
        story.do("maintainer_pushes_to_our_branch", which="newest")
        story.do("bot_tests_and_publishes")
        story.do("bot_polls", ci="reports")


def test_backing_a_bundle_out_keeps_a_later_refusal_of_what_it_left_out():
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="conflict")
        story.do("bot_polls")
        story.do("maintainer_merges", method="rebase")
        story.do("maintainer_decides", pr=2, decision="wont-port")
        story.do("maintainer_backs_out", pr=1)
        story.do("person_catches_up", person="ann")
        assert not story.pauses


@pytest.mark.parametrize("ci", ["partial", "running", "down"])
def test_ci_that_has_not_ended_gives_no_pass(ci):
    with Story(ci=True, auto_merge="squash") as story:
        story.do("upstream_merges", number=1)
        story.do("bot_polls")
        story.do("bot_polls", ci=ci)
        assert story.fork.only_pull().draft


def test_the_resolution_of_a_merge_is_kept_when_upstream_replaces_its_commit():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("upstream_merges", number=2, kind="conflict")
        story.do("person_merges_upstream", person="bob")
        story.do("upstream_rewrites", how="amends")
        story.do("person_continues", person="bob")
        story.do("person_continues", person="bob")


def test_the_bisection_of_a_merge_does_not_cut_a_pr_in_two():
    with Story(ci=True, ci_draft=False) as story:
        story.do("upstream_merges", number=1, kind="broken", method="rebase")
        story.do("person_merges_upstream", person="ann", pause=False)
        story.do("bot_polls", ci="reports")

        [probe] = [pull for pull in story.oracle.look().open_pulls if pull.is_probe]
        assert {"up/1a.txt", "up/1b.txt"} <= story.oracle.files(probe.head).keys()


def test_a_bare_squash_is_still_known_after_the_target_is_rewritten():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase", kind="conflict")
        story.do("upstream_merges", number=2)
        story.do("person_bundles", person="bob", first=1)
        story.do("person_continues", person="bob")
        story.do("maintainer_merges", keep="nothing")
        story.do("maintainer_purges")
        story.do("maintainer_backs_out", pr=2)
        story.do("bot_polls")

        assert story.oracle.look().open_pulls == []


def test_a_sealed_pick_of_a_commit_that_upstream_amended_is_checked_against_the_tree():
    with Story(auto_merge="rebase", required_check=True, max_open=2) as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("upstream_merges", number=2, method="merge")
        story.do("upstream_merges", number=3)
        story.do("person_catches_up", person="ann")
        story.do("maintainer_decides", pr=2, decision="wont-port")
        story.do("person_repeats_the_command", person="ann")
        story.do("bot_polls")
        story.do("upstream_rewrites", how="amends")
        story.do("person_stashes", person="ann")
        story.do("person_continues", person="ann", option="--publish")
        story.do("maintainer_merges", method="rebase", keep="body")


def test_a_pick_that_was_resolved_by_hand_and_lost_a_file_in_review_is_not_sure():
    with Story(ci_draft=False, auto_merge="squash", max_open=2) as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_resolves", person="ann", pr=1)
        story.do("person_continues", person="ann")
        story.do("maintainer_merges", drops=True)


def test_of_two_people_whose_merges_end_at_different_commits_the_second_is_shown_both():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_merges_upstream", person="ann")
        story.do("upstream_merges", number=2)
        story.do("person_merges_upstream", person="bob")
        story.do("person_continues", person="ann")
        story.do("person_continues", person="bob")
        assert "bob" in story.pauses
        story.do("person_continues", person="bob")
        assert not story.pauses


def test_a_shorter_merge_does_not_replace_the_resolution_of_a_longer_one():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_merges_upstream", person="ann")
        story.do("upstream_merges", number=2)
        story.do("person_merges_upstream", person="bob")
        story.do("person_continues", person="bob")
        story.do("person_continues", person="ann")
        assert "ann" in story.pauses


def test_the_branch_of_a_squashed_merge_is_not_in_the_way_of_the_next():
    with Story(merges=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2)
        story.do("bot_polls")
        story.do("maintainer_pushes_to_our_branch")
        story.do("maintainer_merges")
        story.do("upstream_rewrites", how="drops")
        story.do("upstream_merges", number=3, kind="conflict")
        story.do("bot_polls")
        assert story.fork.open_pulls()


def test_a_merge_does_not_bring_back_the_commit_that_a_reviewer_took_out_of_a_pr():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase")
        story.do("bot_polls")
        story.do("maintainer_merges", method="rebase", drops=True)
        story.do("upstream_merges", number=2)
        story.do("person_merges_upstream", person="ann")
        assert "up/1b.txt" not in story.fork.paths(story.fork.only_pull().head)


def test_a_merge_that_brings_the_file_which_a_reviewer_took_out_of_a_pick_is_a_draft():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("person_backports", person="ann", pr=1)
        story.do("maintainer_merges", drops=True)
        story.do("person_merges_upstream", person="ann")
        pull = story.fork.only_pull()
        assert pull.draft and "lacks its change to up/1a.txt" in pull.body


@pytest.mark.parametrize("catches_up", [False, True])
def test_a_renewed_bundle_does_not_take_what_it_left_out_and_another_pr_holds_by_now(catches_up):
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="conflict")
        if catches_up:
            story.do("bot_polls")
        else:
            story.judge(story.run("backport --pr 1,2 --bundle", "ann"))
        story.do("person_resolves", person="ann", pr=2)
        story.do("person_continues", person="ann")
        story.do("maintainer_purges")
        story.do("bot_polls")
        bundle, single = story.fork.open_pulls()
        assert {"up/1a.txt", "up/2a.txt"} & set(story.fork.paths(bundle.head)) == {"up/1a.txt"}
        assert f"PR {single.number} holds it" in bundle.body


def test_a_pick_that_is_undone_by_hand_for_the_second_time_is_not_landed():
    with Story() as story:
        story.do("upstream_merges", number=1)
        for _ in range(2):
            story.do("person_backports", person="ann", pr=1)
            story.do("maintainer_merges")
            story.do("maintainer_backs_out", pr=1, says_so=False)
        [entry] = story.run("status", "maintainer").json["targets"][0]["entries"]
        assert (entry["state"], entry["evidence"]["commit"]) == ("reverted", story.fork.tip())


def test_the_commit_that_undid_a_pick_may_be_reworded():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("person_backports", person="ann", pr=1)
        story.do("maintainer_merges")
        story.do("maintainer_backs_out", pr=1, says_so=False)
        reworded = story.fork.git("commit-tree", "main^{tree}", "-p", "main^", "-m", "Tidy up more")
        story.fork.git("update-ref", "refs/heads/main", reworded)
        [entry] = story.judge(story.run("status", "maintainer")).json["targets"][0]["entries"]
        assert (entry["state"], entry["evidence"]["commit"]) == ("reverted", reworded)


def test_a_bundle_keeps_the_resolution_of_a_pick_that_upstream_has_amended():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="conflict")
        story.do("person_catches_up", person="bob")
        story.do("person_continues", person="bob")
        published = story.fork.tip(story.fork.only_pull().head)
        story.do("upstream_rewrites", how="amends")
        story.do("bot_comes_to_rest")
        bundle = story.fork.open_pulls()[0]
        assert bundle.draft and story.fork.tip(bundle.head) == published
        assert "Resolve the new version with `reactor resolve --pr 2" in story.fork.comments[-1]["body"]

        story.do("person_resolves", person="ann", pr=2)
        story.do("person_continues", person="ann")
        assert f"Revision: {story.upstream.tip()}" in story.fork.open_pulls()[-1].body


def test_each_of_two_bundles_that_a_person_made_overlap_is_bisected():
    with Story(bundle=True, ci=True, ci_draft=False) as story:
        story.do("upstream_merges", number=1, kind="broken", method="rebase")
        story.do("upstream_merges", number=2)
        story.do("upstream_reverts", number=3, pr=1)
        story.do("bot_polls")
        story.do("person_bundles", person="ann", first=1)
        story.do("bot_polls", ci="flaky")
        assert sum(pull.is_probe for pull in story.oracle.look().open_pulls) == 2


def test_a_conflict_behind_a_merge_that_waits_for_a_place_is_still_to_come():
    with Story(merges=True, max_drafts=1) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="conflict")
        story.do("upstream_merges", number=3, kind="conflict")
        story.do("person_backports", person="ann", pr=3)
        story.do("upstream_reverts", number=4, pr=1)
        told = story.judge(story.run("poll", "bot")).ran.err
        assert "Still to come: #1, #2, #4. The limit of watch.max_drafts is reached." in told


def test_a_pick_that_a_bare_squash_brought_and_that_was_undone_between_the_phases_gets_no_pr():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase")
        story.do("bot_plans", backport=1)
        story.do("person_catches_up", person="ann")
        story.do("maintainer_merges", keep="nothing")
        story.do("maintainer_backs_out", pr=1, says_so=False)
        story.do("bot_tests_and_publishes")
        assert story.fork.open_pulls() == []


def test_a_merge_keeps_out_a_pick_that_landed_in_part_and_was_undone():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="follow-up")
        story.do("upstream_merges", number=3)
        story.do("person_bundles", person="bob", first=1)
        story.do("maintainer_merges", keep="nothing", drops=True)
        story.do("maintainer_backs_out", pr=1, says_so=False)
        story.do("upstream_merges", number=4)
        story.do("person_merges_upstream", person="ann")
        assert [path for path in story.fork.paths(story.fork.only_pull().head) if "up/" in path] == ["up/4a.txt"]


def test_a_hand_over_between_two_resolutions_replaces_neither():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_resolves", person="bob", pr=1)
        story.do("person_resolves", person="ann", pr=1)
        story.do("person_continues", person="ann")
        story.do("person_continues", person="bob")
        story.do("person_hands_over", person="bob")
        assert "token-ann-1" in story.fork.read(story.fork.only_pull().head, "shared/0.txt")


def test_a_bundle_of_one_that_a_person_took_over_holds_its_pick_after_upstream_has_amended_it():
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1)
        story.do("bot_polls")
        story.do("maintainer_pushes_to_our_branch", which="newest")
        story.do("upstream_rewrites", how="amends")
        story.do("person_catches_up", person="ann")
        assert len(story.fork.open_pulls()) == 1


def test_a_merge_keeps_out_a_commit_that_a_reviewer_dropped_on_the_bundles_branch():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase")
        story.do("person_catches_up", person="bob")
        story.do("maintainer_merges", method="merge", keep="nothing", drops=True)
        story.do("person_merges_upstream", person="bob")
        assert "up/1b.txt" not in story.fork.paths(story.fork.only_pull().head)


def test_the_poll_that_closes_a_merge_over_a_red_commit_names_that_and_its_failure():
    with Story(local_check=True, merges=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="broken")
        story.do("upstream_merges", number=3, kind="conflict")
        story.do("person_merges_upstream", person="ann", pause=False)
        story.do("maintainer_decides", pr=1, decision="defer")
        for _ in range(2):
            told = story.judge(story.run("poll", "bot")).ran.err
            assert "did not pass the tests" in told and "It holds up #3" in told


def test_a_merge_does_not_bring_back_a_pick_whose_undoing_upstream_has_repeated():
    with Story() as story:
        story.do("upstream_merges", number=1)
        story.do("person_catches_up_until", person="ann", pr=1)
        story.do("maintainer_merges", which="newest", method="rebase")
        story.do("maintainer_backs_out", pr=1, says_so=False)
        story.do("person_merges_upstream", person="bob")
        story.do("maintainer_purges")
        story.do("upstream_reverts", number=5, pr=1)
        story.do("bot_plans")
        story.do("upstream_relands", number=6, pr=1)
        story.do("bot_tests_and_publishes")
        assert "up/1a.txt" not in story.fork.paths(story.fork.only_pull().head)


def test_the_poll_whose_merge_merges_at_once_names_the_red_commit_at_which_it_stopped():
    with Story(auto_merge="squash", local_check=True, merges=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2, kind="broken")
        story.do("upstream_merges", number=3, kind="conflict")
        for _ in range(2):
            told = story.judge(story.run("poll", "bot")).ran.err
            assert "did not pass the tests" in told and "It holds up #3" in told


def test_a_bundle_that_only_records_is_not_closed_for_a_later_one_with_the_same_first_commit():
    with Story(bundle=True, local_check=True) as story:
        story.do("upstream_merges", number=1, kind="broken")
        story.do("upstream_merges", number=2, kind="broken")
        story.do("upstream_merges", number=3, kind="follow-up")
        story.do("person_backports", person="ann", pr=2)
        story.do("bot_polls")
        story.do("upstream_reverts", number=4, pr=1)
        story.do("maintainer_merges", method="merge")
        story.do("bot_comes_to_rest")
        assert "it reverts #1, which was left out" in story.fork.open_pulls()[-1].body


def test_the_bot_does_not_pick_the_first_version_of_a_reland_that_was_backed_out():
    with Story() as story:
        story.do("upstream_merges", number=1, method="rebase")
        story.do("upstream_reverts", number=2, pr=1)
        story.do("upstream_relands", number=3, pr=1)
        story.do("person_backports", person="ann", pr=3)
        story.do("maintainer_merges")
        story.do("maintainer_backs_out", pr=1)
        story.do("bot_polls")
        assert story.fork.open_pulls() == []


def test_a_back_out_with_the_subject_of_upstreams_revert_is_no_pick_of_that():
    with Story() as story:
        story.do("upstream_merges", number=1, kind="conflict")
        story.do("person_resolves", person="bob", pr=1)
        story.do("upstream_reverts", number=2, pr=1)
        story.do("upstream_relands", number=3, pr=1)
        story.do("person_continues", person="bob")
        story.do("maintainer_merges", which="newest", keep="body")
        story.do("maintainer_backs_out_by_command", pr=1)
        assert story.run("status --pr 1", "bot").json["targets"][0]["entries"][0]["state"] == "reverted"


def test_a_pick_of_a_bundle_of_two_stays_backed_out_once_upstream_has_amended_it():
    with Story(bundle=True) as story:
        story.do("upstream_merges", number=1)
        story.do("upstream_merges", number=2)
        story.do("bot_polls")
        story.do("maintainer_merges")
        story.do("maintainer_backs_out", pr=2, says_so=False)
        story.do("upstream_rewrites", how="amends")
        story.do("bot_plans")
        story.do("bot_tests_and_publishes")
        assert story.fork.open_pulls() == []
