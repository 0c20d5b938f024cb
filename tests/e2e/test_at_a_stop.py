"""Decisions and hand-overs at a stop, and the stops that are spared."""

from pathlib import Path

import pytest

from tests.support.pausing import go_on, pause, stop_of
from tests.support.workflow import Workflow
from tests.support.world import lines, outcomes


@pytest.mark.parametrize(("option", "state"), [("--defer", "deferred"), ("--wont-port", "wont-port")])
@pytest.mark.parametrize(("others", "keep"), [(1, "messages"), (1, "nothing"), (0, "body")])
def test_a_decision_is_recorded_in_the_series_own_pr(world, option, state, others, keep):
    world.conflicts_in("x")
    world.new_files(others)
    pause(world)

    world.run(f"continue {option} 'We have our own.'")
    world.fork.commit({"elsewhere": "x\n"})
    world.run("cherrypick --extend", folder=world.new_clone("other"))
    world.merge_ready(keep=keep)

    entry = world.status()["entries"][0]
    assert (entry["state"], entry["evidence"]["reason"], len(world.fork.pulls)) == (state, "We have our own.", 1)


@pytest.mark.parametrize("options", ["--defer ''", "--defer a --wont-port b", "--defer a --reason b"])
def test_a_decision_takes_one_reason(world, options):
    world.conflicts_in("x")
    pause(world)

    assert "one reason" in world.run(f"continue {options}", 2).err


@pytest.mark.parametrize("is_merged", [False, True])
def test_the_reason_for_a_skip_is_shown_at_a_stop_that_waits_on_it_in_another_clone(world, is_merged):
    world.new_files(1)
    world.conflicts_in("x")
    world.upstream.land({"x": "theirs again\n"})
    pause(world)
    world.run("continue --skip --reason 'It needs the new LLVM.'", 3)
    if is_merged:
        world.merge_ready()

    ran = world.run(f"resolve --pr 3 --json {'' if is_merged else '--bundle'}", folder=world.new_clone("other"))

    assert (
        "It needs the new LLVM." in ran.err and "It needs the new LLVM." in Path(ran.json["stop"]["brief"]).read_text()
    )


def test_an_untouched_stop_is_handed_over(world):
    world.new_files(1)
    world.conflicts_in("x")
    world.new_files(1)
    pause(world)

    handed = world.run("continue --publish --json")
    assert (outcomes(handed.result), handed.json["worktree"], world.fork.only_pull().draft) == (
        {1: "clean"},
        None,
        True,
    )

    other = world.new_clone("other")
    ran = pause(world, "cherrypick --extend", folder=other)
    assert stop_of(ran)[0] == 2
    assert outcomes(go_on(world, ran, expect=0, folder=other).result) == {1: "clean", 2: "resolved", 3: "clean"}


def test_there_is_nothing_to_hand_over_at_the_first_pick(world):
    world.conflicts_in("x")
    _, worktree = stop_of(pause(world))

    assert "nothing was published" in world.run("continue --publish", 3).out
    assert worktree.exists() and world.fork.pulls == {}


@pytest.mark.parametrize("by_tag", [False, True])
def test_until_ends_at_a_commit_or_at_what_a_tag_holds(world, by_tag):
    _, second, _ = world.new_files(3)
    world.upstream.branch("release", second.merge_commit)
    world.upstream.git("tag", "v1", world.upstream.commit({"version": "1\n"}, "Release", "release"))

    result = world.run(f"cherrypick --until {'v1' if by_tag else second.merge_commit} --json").result

    assert outcomes(result) == {1: "clean", 2: "clean"}
    world.run("cherrypick --until v1 -n 2", 2)


@pytest.mark.parametrize("is_relanded", [False, True])
def test_a_conflict_that_the_series_reverts_is_no_stop(world, is_relanded):
    conflicting = world.conflicting_pull()
    world.new_files(1)
    world.upstream.land({"a.txt": lines()}, 'Revert "A fix (#1)"', f"This reverts commit {conflicting.merge_commit}.")
    if is_relanded:
        world.upstream.land({"a.txt": lines(l5="upstream's new")}, 'Reapply "A fix (#1)"')
        assert stop_of(pause(world))[0] == 4
        return

    result = world.run("cherrypick -n 9 --pause --json").result
    world.merge_ready()

    assert outcomes(result) == {1: "excluded", 2: "clean", 3: "excluded"} and world.status()["waiting"] == 0


def test_a_revert_that_does_more_spares_no_stop(world):
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l20="and another change")}, 'Revert "A fix (#1)"')

    assert stop_of(pause(world))[0] == 1


@pytest.mark.parametrize("there", ["open", "squashed", "squashed under its title", "in a squashed bundle"])
def test_a_resolution_on_one_branch_is_proposed_on_the_next(world, there):
    world.conflicting_pull()
    world.new_files(1)
    world.fork.branch("release")
    world.fork.commit({"a.txt": lines(l5="the fork's own", l25="the branch's own")}, branch="release")
    ran = pause(world, "cherrypick -n 2" if "bundle" in there else "backport --pr 1")
    branch = go_on(world, ran, expect=0, text=lines(l5="both")).result["branch"]
    if there != "open":
        world.merge_ready(keep="nothing" if "title" in there else "messages")
        world.fork.git("branch", "-D", branch)

    result = world.run("backport --pr 1 -t release --json", folder=world.new_clone("other", "-q")).result

    assert (result["outcome"], result["pull_request"]["draft"]) == ("resolved", True)
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="both", l25="the branch's own")


def test_it_is_proposed_in_phases_too_and_not_for_another_conflict(world):
    world.conflicting_pull()
    for name in ("same", "other"):
        world.fork.branch(name)
    world.fork.commit({"a.txt": lines(l5="the branch's own")}, branch="other")
    go_on(world, pause(world, "backport --pr 1"), expect=0, text=lines(l5="both"))

    results = Workflow(world, "/backport 1 to same other").finish()

    assert [each["outcome"] for each in results] == ["resolved", "conflict"]


def test_a_decision_outlives_the_back_out_of_the_pick_that_records_it(world):
    world.conflicts_in("x")
    world.new_files(1)
    world.run("cherrypick -n 2 --pause", expect=3)
    world.run("continue --wont-port 'Not for us.'")
    world.fork.merge(world.fork.only_pull(), "rebase")

    world.revert(world.fork, world.fork.tip())

    assert world.states() == {1: "wont-port", 2: "reverted"}
