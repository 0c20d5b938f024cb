"""Catching up in order."""

import pytest

from tests.support.suite import endings, with_suite
from tests.support.world import lines


def outcomes(result):
    return {pick["pr"]: pick["outcome"] for pick in result["picks"]}


def test_a_bundle_has_a_commit_for_each_pick_in_upstreams_order(world):
    first, *_ = world.new_files(3)

    result = world.run("backport --pr 3,1,2 --bundle --json").result

    assert result["branch"] == f"reactor/main/bundle-{first.merge_commit[:12]}"
    subjects = world.fork.git("log", "--reverse", "--format=%s", f"main..{result['branch']}").split("\n")
    assert subjects == [f"[Cherry-pick] 'Add f{n} (#{n})'" for n in (1, 2, 3)]
    assert world.fork.only_pull().title.startswith("[Cherry-pick][BUNDLE] ")


def test_it_goes_on_past_a_conflict_and_neither_repeats_nor_sticks(world):
    conflicting = world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="upstream's newer")})
    world.new_files(3)

    result = world.run("cherrypick --num-commits 3 --json", expect=3).result

    assert outcomes(result) == {1: "conflict", 2: "blocked", 3: "clean"}
    message, opened = world.fork.message(result["branch"]), world.fork.only_pull()
    assert "This is a cherry-pick of an upstream PR:" in message and "\nReactor Cherry-pick Revision: " in message
    assert f"\nReactor Skipped Revision: {conflicting.merge_commit}\n  Reason: conflict" in message
    assert "it needs #1, which was left out" in opened.body and not opened.draft
    assert outcomes(world.run("cherrypick --num-commits 1 --json").result) == {4: "clean"}
    world.merge_ready()
    assert world.states() == {1: "left-out", 2: "left-out", 3: "landed", 4: "landed", 5: "pending"}
    assert outcomes(world.run("cherrypick --num-commits 9 --json").result) == {5: "clean"}


def test_what_was_left_out_is_taken_once_it_applies(world):
    world.conflicting_pull()
    world.run("cherrypick", expect=3)
    world.merge_ready()
    assert "nothing is pending" in world.run("cherrypick").out
    world.fork.commit({"a.txt": lines()})

    assert outcomes(world.run("cherrypick --json").result) == {1: "clean"}


def test_what_depends_on_a_deferred_commit_is_left_out(world):
    deferred = world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})
    world.new_files(1)
    world.fork.commit({"own": "x\n"}, f"Wait\n\nReactor Defer Revision: {deferred.merge_commit}")

    result = world.run("cherrypick -n 9 --json", expect=3).result

    assert outcomes(result) == {2: "blocked", 3: "clean"}
    assert result["picks"][0]["reason"] == "it needs #1, which is deferred"


def test_a_pr_that_an_open_bundle_holds_is_not_opened_again(world):
    _, second = world.new_files(2)
    world.run("cherrypick -n 2")

    assert world.backport(second)["pull_request"]["number"] == world.fork.only_pull().number


def test_a_pr_and_its_revert_are_shown_as_a_pair(world):
    world.revert(world.upstream, world.clean_pull().merge_commit, 'Revert "A fix (#1)" (#2)')
    world.new_files(1)

    world.run("cherrypick -n 3")

    opened = world.fork.only_pull()
    assert "a pair: reverted by `#2`" in opened.body and "a pair: reverts `#1`" in opened.body
    assert not opened.draft


@pytest.mark.parametrize("culprit", [1, 7, 16])
def test_a_bundle_of_16_with_one_culprit_takes_at_most_8_runs(make_world, culprit):
    world = with_suite(make_world, good="pass", known="fail")
    for number in range(1, 17):
        world.upstream.land(endings(good="fail") if number == culprit else {f"f{number}": "x\n"})

    result = world.run("cherrypick -n 16 --json", expect=4).result

    assert outcomes(result) == {number: "failed" if number == culprit else "clean" for number in range(1, 17)}
    assert (result["tests"]["verdict"], result["pull_request"]["draft"]) == ("passed", False)
    assert world.fork.read(result["branch"], "cases/good") == "pass\n"
    assert world.runs() <= 8
    world.merge_ready()
    assert "nothing is pending" in world.run("cherrypick").out


def test_from_frontier_passes_over_old_holes(world):
    _, reached, _ = world.new_files(3)
    world.fork.commit({"f2.txt": "2\n"}, f"A pick\n\nReactor Cherry-pick Revision: {reached.merge_commit}")

    def first(options):
        return world.run(f"cherrypick -n 1 --dry-run --json {options}").result["picks"][0]["pr"]

    assert (first(""), first("--from-frontier")) == (1, 3)
