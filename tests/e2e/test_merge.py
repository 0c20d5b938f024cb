"""Forks that merge upstream."""

from pathlib import Path

from tests.support.ci import BROKEN, PROJECT, with_ci
from tests.support.world import check, lines, outcomes


def parents(world, revision):
    return world.fork.git("log", "-1", "--format=%P", revision).split()


def test_one_merge_commit_brings_all_and_running_again_updates_it(world):
    base = world.fork.commit({"own": "x\n"})
    world.upstream.land({"f": "1\n"}, "Tell @someone that this fixes #3")
    first = world.run("merge --json").result
    (last,) = world.new_files(1)

    second = world.run("merge --json").result

    pull = world.fork.only_pull()
    assert (second["branch"], parents(world, pull.head)) == (first["branch"], [base, last.merge_commit])
    assert outcomes(second) == {1: "clean", 2: "clean"} and not pull.draft
    assert "Tell `@someone` that this fixes upstream `triton-lang/triton#3`" in pull.body
    assert "Merge this with a merge commit" in pull.body
    world.fork.merge(pull, "merge")
    assert "nothing to merge" in world.run("merge").out


def test_it_stops_before_a_conflict_and_says_what_to_run(world):
    (safe,) = world.new_files(1)
    conflicting = world.conflicting_pull()
    world.new_files(1)

    ran = world.run("merge", expect=3)

    assert parents(world, world.fork.only_pull().head)[1] == safe.merge_commit
    assert "stopped before #2" in ran.out and "a.txt: both sides changed it" in ran.out
    assert f"Next: reactor merge --to {conflicting.merge_commit[:12]} --pause --target main" in ran.out


def test_it_goes_past_a_conflict_that_upstream_reverted(world):
    world.conflicting_pull()
    last = world.upstream.land({"a.txt": lines(), "f": "1\n"})

    assert parents(world, world.run("merge --json").result["commit"])[1] == last.merge_commit


def test_it_stops_before_the_commit_that_breaks_the_tests_and_auto_merges_with_a_merge_commit(world):
    world.fork.required_check_pending = True
    world.settings('pull_request.auto_merge = "squash"', check("! test -e f3.txt"))
    world.new_files(5)

    result = world.run("merge --json", expect=4).result

    assert (outcomes(result), result["tests"]["verdict"]) == ({1: "clean", 2: "clean", 3: "failed"}, "passed")
    assert world.fork.only_pull().auto_merge == "merge"


def test_the_schedule_merges_as_far_as_the_forks_ci_allows(make_world):
    world = with_ci(make_world, 'watch.mode = "merge"')
    (safe,) = world.new_files(1)
    world.upstream.land(BROKEN)
    world.new_files(2)

    world.run("poll")
    world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (parents(world, pull.head)[1], pull.draft) == (safe.merge_commit, False)
    assert world.run("poll --json").json["results"] == []


def test_a_conflict_is_a_draft_then_resolved_by_hand_and_never_overwritten(world):
    conflicting = world.conflicting_pull()
    world.new_files(1)
    to = f"merge --to {conflicting.merge_commit} --json"
    assert world.run(to, expect=3).result["pull_request"]["draft"]

    worktree = Path(world.run(f"{to} --pause", expect=3).json["worktree"])
    (worktree / "a.txt").write_text(lines(l5="both"))
    resolved = world.run("continue --json").result

    pull = world.fork.only_pull()
    assert (pull.draft, parents(world, pull.head)[1]) == (False, conflicting.merge_commit)
    world.run(f"merge --to {world.root}")
    assert (pull.state, world.fork.tip(pull.head)) == ("open", resolved["commit"])
    world.fork.commit({"moved": "the target moves\n"})
    assert world.fork.read(world.run(to).result["commit"], "a.txt") == lines(l5="both")
    mine = world.fork.commit({"mine": "x\n"}, "A person's fix", branch=pull.head)
    assert (world.run(to, expect=1).json["error"]["code"], world.fork.tip(pull.head)) == ("branch-has-work", mine)


def test_a_reverted_pr_is_a_second_commit_and_the_ledger_knows(world):
    world.fork.commit({"own": "x\n"})
    world.new_files(2)

    result = world.run("merge --revert 1 --json").result

    assert len(parents(world, f"{result['commit']}^")) == 2
    assert [path for path in world.fork.paths(result["commit"]) if path.startswith("f")] == ["f2.txt"]
    world.fork.merge(world.fork.only_pull(), "merge")
    assert world.states() == {1: "reverted"}


def test_merging_further_carries_a_resolution_by_hand_along(world):
    world.conflicting_pull()
    worktree = Path(world.run("merge --pause --json", expect=3).json["worktree"])
    (worktree / "a.txt").write_text(lines(l5="both"))
    world.run("continue")
    last = world.upstream.land({"a.txt": lines(l5="upstream's new", l20="later")})

    result = world.run("merge --json").result

    assert (result["outcome"], parents(world, result["commit"])[1]) == ("resolved", last.merge_commit)
    assert world.fork.read(result["commit"], "a.txt") == lines(l5="both", l20="later")


def test_an_update_keeps_the_revert_and_a_conflict_of_that_is_reached_through_the_whole_merge(world):
    world.new_files(1)
    world.run("merge --revert 1")
    last = world.upstream.land({"f1.txt": "changed\n"})

    ran = world.run("merge", expect=3)

    assert f"Next: reactor merge --to {last.merge_commit[:12]} --revert 1 --pause" in ran.out


def test_the_schedule_closes_a_merge_that_a_person_has_made_meanwhile(world):
    world.settings('watch.mode = "merge"')
    world.fork.commit({"own": "x\n"})
    (pull,) = world.new_files(1)
    world.run("poll")
    world.fork.commit({"f1.txt": "1\n"}, "Merge upstream", merging=pull.merge_commit)

    world.run("poll")

    assert world.fork.open_pulls() == []


def test_a_merge_that_is_red_from_its_first_commit_is_tried_again_once_upstream_moves(make_world):
    world = with_ci(make_world, 'watch.mode = "merge"')
    for files in (BROKEN, PROJECT):
        last = world.upstream.land(files)
        world.run("poll")
        world.ci.run_until_quiet()

    pull = world.fork.only_pull()
    assert (parents(world, pull.head)[1], pull.draft) == (last.merge_commit, False)


def merge_by_hand(world, text="both\n"):
    worktree = Path(world.run("merge --pause --json", expect=3).json["worktree"])
    (worktree / "x").write_text(text)
    return world.run("continue --json").result


def test_only_a_person_replaces_a_resolution_by_hand(world):
    world.conflicts_in("x")
    first = merge_by_hand(world)
    world.upstream.land({"x": "newer\n"})

    refused = world.run("merge --to main --json", expect=1).json["error"]

    assert (refused["code"], world.fork.tip(first["branch"])) == ("branch-has-work", first["commit"])
    assert world.fork.read(merge_by_hand(world, "both, and newer\n")["branch"], "x") == "both, and newer\n"


def test_a_merge_that_was_resolved_by_hand_stops_before_a_red_commit(world):
    world.settings(check("! test -e f3.txt"))
    world.conflicts_in("x")
    branch = merge_by_hand(world)["branch"]
    world.new_files(3)

    world.run("merge", expect=None)

    assert not world.fork.only_pull().draft and world.fork.read(branch, "x") == "both\n"
    assert [path for path in world.fork.paths(branch) if path.startswith("f")] == ["f2.txt"]


def test_the_forks_ci_shortens_a_merge_that_was_resolved_by_hand(make_world):
    world = with_ci(make_world)
    world.conflicts_in("x")
    branch = merge_by_hand(world)["branch"]
    world.ci.run_until_quiet()
    good = world.upstream.land({"good": "x\n"})
    world.upstream.land(BROKEN)
    world.upstream.land({"later": "x\n"})

    world.run("merge", expect=None)
    world.ci.run_until_quiet()

    assert (world.fork.only_pull().draft, parents(world, branch)[1]) == (False, good.merge_commit)
    assert world.fork.read(branch, "x") == "both\n"
