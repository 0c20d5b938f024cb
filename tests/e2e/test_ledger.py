"""What became of each upstream commit, as `status` and `backport` see it."""

import pytest

from tests.support.world import lines


def test_a_fork_that_merges_upstream(world):
    _, second, third = world.new_files(3)
    world.fork.commit({"own": "x\n"})
    world.fork.git("fetch", "-q", world.upstream.path, "main")
    world.fork.commit({"f1.txt": "1\n", "f2.txt": "2\n"}, "Merge upstream", merging=second.merge_commit)

    status = world.status()

    assert (status["pin"], [entry["sha"] for entry in status["entries"]]) == (second.merge_commit, [third.merge_commit])
    assert world.status("--pr 1")["entries"][0]["evidence"]["kind"] == "ancestry"
    assert world.backport(second)["outcome"] == "present"


def test_unrelated_histories_need_the_base_setting(world):
    world.new_files(2)
    world.fork.git("update-ref", "refs/heads/main", world.fork.git("commit-tree", "-m", "Import", "main^{tree}"))
    assert "base = " in world.run("status", expect=2).err

    world.settings(f'base = "{world.root}"')

    assert world.states() == {1: "pending", 2: "pending"}


def test_only_the_forks_own_prs_count(world):
    first, second = world.new_files(2)
    world.backport(first)
    body = f"Reactor Backport Revision: {second.merge_commit}"
    world.fork.add_pull("Mine", "reactor/main/pr-2", body=body, head_repository="stranger/fork")

    assert world.states() == {1: "open", 2: "pending"}


@pytest.mark.parametrize(("method", "keep"), [("squash", "body"), ("squash", "nothing"), ("merge", ""), ("rebase", "")])
def test_a_pick_has_landed_however_its_pr_was_merged(world, method, keep):
    world.new_files(2)
    world.run("backport --pr 1,2 --bundle")
    world.merge_ready(method, keep)

    assert world.states() == {1: "landed", 2: "landed"}


@pytest.mark.parametrize("keep", ["body", "nothing"])
def test_a_pick_that_a_reviewer_dropped_before_the_squash_has_not_landed(world, keep):
    world.new_files(3)
    world.run("backport --pr 1,2,3 --bundle")
    pull = world.fork.only_pull()
    pull.title = "Three fixes"
    world.fork.commit({"f2.txt": None}, "Drop the second", pull.head)
    world.fork.merge(pull, "squash", keep)

    assert world.states() == {1: "landed", 2: "pending", 3: "landed"}


def test_status_names_the_markers_of_a_merged_conflict_draft(world):
    world.backport(world.conflicting_pull(), expect=3)
    world.fork.merge(world.fork.only_pull(), "squash", "nothing")

    (entry,) = world.status()["entries"]
    assert (entry["state"], entry["markers"]) == ("landed", ["a.txt"])

    world.fork.commit({"a.txt": lines(l5="both")})
    assert world.status()["entries"][0]["markers"] == []


def test_a_squashed_sync_opens_no_draft(world):
    first = world.upstream.land({"a.txt": lines(l5="first")})
    world.upstream.land({"a.txt": lines(l5="second")})
    world.fork.commit({"a.txt": lines(l5="second", l25="our own")}, "Sync with upstream")

    assert world.backport(first)["outcome"] == "present"


def test_a_pick_that_is_not_sure_to_have_landed_is_tried_as_a_draft_and_only_when_asked(world):
    pull = world.clean_pull("Stop the crash on empty input")
    world.fork.commit({"a.txt": lines(l5="adapted")}, "Stop the crash on empty input")
    world.run("cherrypick --num-commits 1")
    assert world.fork.open_pulls() == []

    world.backport(pull, expect=3)

    assert world.fork.only_pull().draft


def test_only_the_missing_commits_of_a_true_merge_are_picked(world):
    pull = world.upstream.land_series([({f"f{n}": f"{n}\n"}, f"Step {n}") for n in range(3)], "merge")
    first, second, third = pull.commits
    world.fork.commit({"f1": "adapted\n"}, f"Step 1\n\n(cherry picked from commit {second})")

    assert [pick["sha"] for pick in world.backport(pull)["picks"]] == [first, third]
    assert world.states() == {1: "open"}
    world.merge_ready()
    assert world.states() == {1: "landed"}


def test_a_squashed_bundle_has_landed_where_it_was_backported_to(world):
    world.fork.branch("release")
    world.new_files(2)
    world.run("backport --pr 1,2 --bundle")
    bundle = world.fork.only_pull()
    bundle.title = "Two fixes"
    world.merge_ready("squash", "nothing")
    world.say("/backport to release", on=bundle.number)
    world.merge_ready()

    assert world.states("--target release") == {1: "landed", 2: "landed"}


def test_the_forecast_and_the_filters(world):
    world.conflicting_pull()
    world.upstream.land({"lib/new.txt": "x\n"}, author="Kim Example <kim@example.org>")
    world.upstream.land({"b.txt": lines(l1="held")})
    world.fork.commit({"b.txt": lines(l1="held", l20="and more")})

    assert [entry["forecast"] for entry in world.status("--forecast")["entries"]] == ["conflict", "clean", "empty"]
    assert list(world.states("--path lib/")) == list(world.states("--author kim")) == [2]
    assert world.states("--state landed") == {}
    assert "3 pending" in world.run("sync-gap").out
    assert "no state" in world.run("status --state lost", expect=2).err


def test_a_fix_that_a_reviewer_dropped_is_picked_again(world):
    pull = world.upstream.land({"a.txt": lines(l5="fixed"), "NEWS": "Fixed.\n"})
    world.backport(pull)
    ours = world.fork.only_pull()
    world.fork.commit({"a.txt": lines()}, "Drop the fix", ours.head)
    world.fork.merge(ours, "squash", "body")

    (entry,) = world.status()["entries"]
    assert (entry["evidence"]["sure"], "a.txt" in entry["evidence"]["reason"]) == (False, True)
    assert world.backport(pull)["outcome"] == "clean"


def test_a_pick_that_was_undone_by_hand_comes_back_only_when_asked(world):
    pull = world.clean_pull()
    world.backport(pull)
    world.merge_ready()
    world.fork.commit({"a.txt": lines()}, "Tidy up")
    assert world.states() == {1: "reverted"}

    world.run("cherrypick --num-commits 1")
    assert world.fork.open_pulls() == []
    assert world.backport(pull)["outcome"] == "clean"


def test_a_branch_cut_at_a_bare_squash_has_the_same_states(world):
    world.new_files(1)
    world.conflicting_pull()
    world.new_files(1)
    world.run("cherrypick --num-commits 3", expect=None)
    bundle = world.fork.only_pull()
    bundle.title = "Catch up"
    world.fork.merge(bundle, "squash", "nothing")
    world.fork.branch("release")

    assert world.states() == world.states("--target release") == {1: "landed", 2: "left-out", 3: "landed"}


def test_backport_warns_of_a_pick_that_a_bare_squash_brought_and_a_person_undid(world):
    (pull,) = world.new_files(1)
    world.backport(pull)
    world.fork.only_pull().title = "Ours"
    world.merge_ready(keep="nothing")
    world.fork.commit({"f1.txt": None}, "Tidy up")

    assert world.states() == {1: "reverted"}
    assert "#1 is reverted on main" in world.backport(pull)["warnings"][0]


def test_the_bot_closes_a_pr_whose_pick_a_bare_squash_has_brought_and_a_person_undone(world):
    (pull,) = world.new_files(1)
    world.backport(pull)
    world.backport(pull, world.conflicting_pull(), options="--bundle", expect=None)
    _, bundle = world.fork.open_pulls()
    bundle.title = "Ours"
    world.fork.merge(bundle, "squash", "nothing")
    world.fork.commit({"f1.txt": None}, "Tidy up")

    world.run("poll")

    assert "reactor/main/pr-1" not in [each.head for each in world.fork.open_pulls()]


def test_backport_knows_what_only_a_merged_pr_says(world):
    pull = world.conflicting_pull()
    world.backport(pull, expect=3)
    draft = world.fork.only_pull()
    draft.title = "Ours"
    world.fork.commit({"a.txt": lines(l5="both")}, "Resolve", draft.head)
    world.fork.merge(draft, "squash", "nothing")

    assert (world.states(), world.backport(pull)["outcome"]) == ({1: "landed"}, "present")


def test_a_sync_does_not_land_a_refused_commit_that_touches_only_excluded_paths(world):
    world.settings('[paths]\nexclude = ["ci/"]')
    world.new_files(1)
    world.upstream.land({"ci/run": "x\n"})
    world.new_files(1)
    world.run("wont-port --pr 2 --reason Ours")
    world.merge_ready()
    world.fork.commit({"f1.txt": "1\n", "f3.txt": "3\n"}, "Sync")

    assert world.states() == {1: "landed", 2: "wont-port", 3: "landed"}
