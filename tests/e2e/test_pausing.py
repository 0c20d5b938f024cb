"""A series that pauses at each conflict, and ends as one PR."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.github_server import Fault
from tests.support.hosted import git
from tests.support.pausing import go_on, stop_of
from tests.support.world import check, lines, outcomes


def test_each_conflict_takes_one_command_and_the_end_is_one_pr(world):
    world.new_files(1)
    world.conflicts_in("x", "y")
    world.upstream.land({"y": "newer\n"})
    world.new_files(1)

    first = world.run("cherrypick -n 9 --pause --json", expect=3)
    second = go_on(world, first)
    stop = second.json["stop"]
    assert (stop_of(first)[0], stop["pr"], stop["position"], stop["total"]) == (2, 3, 3, 5)
    assert (stop["causes"], [each["pr"] for each in stop["waiting"]]) == ([world.fork.tip()], [4])
    assert "Add y" in Path(stop["brief"]).read_text() and world.fork.pulls == {}

    end = world.run("continue --skip --json", expect=3)

    assert outcomes(end.result) == {1: "clean", 2: "resolved", 3: "conflict", 4: "blocked", 5: "clean"}
    assert (end.json["worktree"], stop_of(first)[1].exists()) == (None, False)
    pull = world.fork.only_pull()
    assert (pull.draft, world.fork.read(pull.head, "x")) == (False, "both in x\n")


def test_a_series_is_published_half_way_and_finished_in_another_clone(world):
    world.conflicts_in("x", "y")
    world.new_files(1)
    half = go_on(world, world.run("cherrypick -n 9 --pause --json", expect=3), "--publish", expect=0)
    assert (outcomes(half.result), half.json["worktree"], world.fork.only_pull().draft) == ({1: "resolved"}, None, True)
    world.fork.commit({"moved": "the target moves\n"})
    world.run("poll")
    assert [pull.draft for pull in world.fork.open_pulls() if "bundle" in pull.head] == [True]

    laptop = world.new_clone("laptop")
    resumed = world.run("cherrypick --extend --pause --json", expect=3, folder=laptop)
    end = go_on(world, resumed, expect=0, folder=laptop)

    assert (stop_of(resumed)[0], outcomes(end.result)) == (2, {1: "resolved", 2: "resolved", 3: "clean"})
    assert end.result["pull_request"] == {**half.result["pull_request"], "draft": False, "created": False}
    assert world.fork.read(end.result["branch"], "x") == "both in x\n"


def test_resolve_in_a_bundle_takes_what_the_pick_held_up_and_goes_on_to_the_other_conflicts(world):
    world.conflicts_in("x")
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="upstream's newer")})
    world.new_files(1)
    world.run("cherrypick -n 9", expect=3)

    asked = world.run("resolve --pr 2 --bundle --pause --json")
    number, worktree = stop_of(asked)
    git(worktree, "checkout", "--theirs", "a.txt")
    other = world.run("continue --json", expect=3)
    end = go_on(world, other, expect=0)

    assert (number, stop_of(other)[0]) == (2, 1)
    assert outcomes(end.result) == {1: "resolved", 2: "resolved", 3: "clean", 4: "clean"}
    assert world.fork.only_pull().number == end.result["pull_request"]["number"]


def test_a_resolution_survives_a_retry_on_a_target_that_changed_the_same_file(world):
    world.conflicting_pull()
    world.new_files(1)
    _, worktree = stop_of(world.run("backport --pr 1,2 --bundle --pause --json", expect=3))
    (worktree / "a.txt").write_text(lines(l5="both"))
    world.run("continue --reason 'Both are needed.'")
    pull = world.fork.only_pull()
    world.fork.commit({"a.txt": lines(l5="the fork's own", l20="later work")})

    world.say("/reactor retry", on=pull.number, folder=world.new_clone("runner"))

    assert world.fork.read(pull.head, "a.txt") == lines(l5="both", l20="later work")
    assert "Reason: Both are needed." in world.fork.message(f"{pull.head}^") and not pull.draft


def test_a_resolution_survives_when_an_earlier_pick_is_dropped_for_breaking_the_tests(world):
    world.settings(check("! grep -q broken a.txt"))
    world.fork.commit({"a.txt": lines(l5="ours")})
    world.upstream.land({"a.txt": lines(l20="broken")})
    world.upstream.land({"a.txt": lines(l5="theirs", l20="broken")})
    _, worktree = stop_of(world.run("cherrypick -n 2 --pause --json", expect=3))
    (worktree / "a.txt").write_text(lines(l5="both", l20="broken"))

    result = world.run("continue --json", expect=4).result

    assert outcomes(result) == {1: "failed", 2: "resolved"}
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="both")


def test_a_resolution_that_breaks_the_tests_is_handed_back(world):
    world.settings(check("! grep -qs 'both in x' x"))
    world.conflicts_in("x", "y")
    second = go_on(world, world.run("cherrypick -n 2 --pause --json", expect=3))

    number, worktree = stop_of(go_on(world, second, expect=4))

    assert (number, (worktree / "x").read_text(), world.fork.only_pull().draft) == (1, "both in x\n", True)
    (worktree / "x").write_text("mended\n")
    assert outcomes(world.run("continue --json").result) == {1: "resolved", 2: "resolved"}
    assert not world.fork.only_pull().draft


def test_resolutions_survive_git_gc_and_a_deleted_worktree(world):
    world.conflicts_in("x", "y")
    second = go_on(world, world.run("cherrypick -n 2 --pause --json", expect=3))
    shutil.rmtree(second.json["worktree"])
    world.git("worktree", "prune")
    world.git("gc", "-q", "--prune=now")

    end = go_on(world, world.run("continue --json", expect=3), expect=0)

    assert world.fork.read(end.result["branch"], "x") == "both in x\n"


KILLING_GIT = """#!/bin/sh
# Kills Reactor before or after the git command that is the {nth}th of those that write the paused series.
case " $* " in *" update-ref "*|*" read-tree "*|*" --index-info "*|*" worktree remove "*)
  echo >> {count}
  if [ "$(wc -l < {count})" -eq {nth} ]; then {before} kill -9 $PPID; exit 1; fi;;
esac
exec {git} "$@"
"""


def finish(world):
    """As a person would after a crash: continue, and resolve only what shows markers."""
    asked = []
    while (ran := world.run("continue --json", expect=None)).code == 3:
        marked = [path for path in "xy" if "<<<<<<<" in Path(ran.json["worktree"], path).read_text()]
        asked += marked
        for path in marked:
            Path(ran.json["worktree"], path).write_text(f"both in {path}\n")
    return asked


# Just before a write, git's state is the same as just after the one before it.
@pytest.mark.parametrize(("nth", "after_effect"), [(1, False), *((nth, True) for nth in range(1, 7))])
def test_killed_at_each_write_between_two_stops(world, nth, after_effect):
    world.conflicts_in("x", "y")
    first = world.run("cherrypick -n 2 --pause --json", expect=3)
    real, shim = shutil.which("git"), world.folder / "bin/git"
    shim.parent.mkdir()
    before = f'{real} "$@";' if after_effect else ""
    shim.write_text(KILLING_GIT.format(nth=nth, count=world.folder / "count", before=before, git=real))
    shim.chmod(0o755)

    go_on(world, first, expect=-9, PATH=f"{shim.parent}{os.pathsep}{os.environ['PATH']}")

    assert finish(world) == ["y"]
    head = world.fork.only_pull().head
    assert (world.fork.read(head, "x"), world.fork.read(head, "y")) == ("both in x\n", "both in y\n")


@pytest.mark.parametrize("write", ["POST .*/git-receive-pack", "POST .*/pulls$"])
def test_killed_while_publishing_the_series(world, write):
    world.conflicts_in("x", "y")
    second = go_on(world, world.run("cherrypick -n 2 --pause --json", expect=3))
    Path(second.json["worktree"], "y").write_text("both in y\n")
    world.github.faults.append(Fault(write, after_effect=True, then=lambda: running.kill()))
    running = world.start("continue")
    assert running.wait().code == -9

    assert finish(world) == []
    assert world.fork.read(world.fork.only_pull().head, "x") == "both in x\n"


def test_two_people_work_on_one_bundle_and_neither_undoes_the_other(world):
    world.conflicts_in("x", "y")
    world.new_files(1)
    world.run("cherrypick -n 2", expect=3)
    go_on(world, world.run("resolve --pr 1 --bundle --json"))
    slow = world.run("resolve --pr 2 --bundle --json")
    laptop = world.new_clone("laptop")
    Path(world.run("resolve --pr 1 --bundle --json", folder=laptop).json["worktree"], "x").write_text("better\n")
    world.run("continue", expect=3, folder=laptop)
    world.run("cherrypick --extend", expect=3, folder=laptop)

    end = go_on(world, slow, expect=0).result

    assert outcomes(end) == {1: "resolved", 2: "resolved", 3: "clean"}
    assert world.fork.read(end["branch"], "x") == "better\n"


def test_a_bundle_that_merges_while_one_of_its_conflicts_is_resolved_is_not_picked_again(world):
    world.new_files(1)
    world.conflicts_in("x")
    world.run("cherrypick -n 2", expect=3)
    paused = world.run("resolve --pr 2 --bundle --json")
    world.merge_ready()

    end = go_on(world, paused, expect=0).result

    assert outcomes(end) == {1: "present", 2: "resolved"}
    assert world.fork.git("rev-parse", f"{end['commit']}^") == world.fork.tip()


def test_publishing_at_an_earlier_conflict_keeps_all_that_the_pr_and_the_person_have(world):
    world.conflicts_in("x", "y")
    world.new_files(1)
    world.run("cherrypick -n 3", expect=3)
    earlier = go_on(world, world.run("resolve --pr 2 --bundle --pause --json"))

    end = go_on(world, earlier, "--publish", expect=0).result

    assert outcomes(end) == {1: "resolved", 2: "resolved", 3: "clean"}


def test_the_rest_of_a_half_published_bundle_keeps_every_commit_of_its_prs(world):
    world.conflicts_in("x")
    world.upstream.land_series([({"one": "1\n"}, "First"), ({"two": "2\n"}, "Second")], "rebase")
    go_on(world, world.run("backport --pr 1,2 --bundle --pause --json", expect=3), "--publish", expect=0)

    result = world.run("cherrypick --extend --json").result

    assert ([pick["pr"] for pick in result["picks"]], result["pull_request"]["draft"]) == ([1, 2, 2], False)


def test_a_clean_pick_that_a_person_skipped_stays_out(world):
    world.new_files(3)
    world.run("cherrypick -n 2")
    world.run("resolve --pr 2 --bundle")
    world.run("continue --skip", expect=3)

    result = world.run("cherrypick --extend --json", expect=3).result

    assert outcomes(result) == {1: "clean", 2: "conflict", 3: "clean"}


def test_a_resolution_on_a_local_branch_is_kept_and_published_later(world):
    world.new_files(1)
    world.conflicts_in("x")
    go_on(world, world.run("cherrypick -n 2 --pause --no-submit --json", expect=3), expect=0)

    assert world.run("cherrypick -n 1 --no-submit --json", expect=1).json["error"]["code"] == "branch-has-work"
    assert outcomes(world.run("cherrypick -n 2 --pause --json").result) == {1: "clean", 2: "resolved"}


def test_a_conflict_that_is_resolved_to_no_change_is_recorded(world):
    world.conflicts_in("x")
    _, worktree = stop_of(world.run("cherrypick --pause --json", expect=3))
    git(worktree, "checkout", "--ours", "x")

    world.run("continue")

    world.merge_ready()
    assert world.states() == {1: "landed"}


def test_a_single_prs_resolution_serves_a_bundle_and_a_refusal_takes_it_out_again(world):
    refused, _ = world.conflicts_in("x")[0], world.new_files(1)
    go_on(world, world.run("resolve --pr 1 --json"), expect=0)

    assert outcomes(world.run("backport --pr 1,2 --bundle --pause --json").result) == {1: "resolved", 2: "clean"}
    world.fork.commit({"own": "x\n"}, f"Never\n\nReactor WontPort Revision: {refused.merge_commit}")
    assert outcomes(world.event("status").result) == {2: "clean"}


def test_the_last_continue_follows_a_target_that_has_moved(world):
    world.conflicts_in("x")
    world.upstream.land({"y": "theirs\n"})
    first = world.run("cherrypick -n 2 --pause --json", expect=3)
    world.fork.commit({"y": "ours\n"})

    end = go_on(world, go_on(world, first), expect=0).result

    assert outcomes(end) == {1: "resolved", 2: "resolved"} and world.fork.can_merge(world.fork.only_pull())


def test_an_adaptation_by_hand_stays_when_the_conflict_goes_away(world):
    world.conflicting_pull()
    _, worktree = stop_of(world.run("cherrypick --pause --json", expect=3))
    (worktree / "a.txt").write_text(lines(l5="both"))
    (worktree / "b.txt").write_text("adapted\n")
    world.run("continue")
    world.fork.commit({"a.txt": lines()})

    result = world.run("poll --json").result

    assert (result["outcome"], world.fork.read(result["branch"], "b.txt")) == ("resolved", "adapted\n")


def test_a_resolution_with_no_submit_serves_the_open_bundle(world):
    world.conflicts_in("x")
    world.new_files(1)
    world.run("cherrypick -n 2", expect=3)
    go_on(world, world.run("resolve --pr 1 --bundle --no-submit --json", expect=None), expect=0)

    assert outcomes(world.run("cherrypick --extend --json").result) == {1: "resolved", 2: "clean"}


def test_what_the_schedule_merged_during_a_pause_is_not_published_again(world):
    world.settings("watch.bundle = true", 'pull_request.auto_merge = "squash"', check("true"))
    world.new_files(1)
    world.conflicts_in("x")
    first = world.run("cherrypick -n 9 --pause --json", expect=3)
    world.run("poll", expect=None)

    assert outcomes(go_on(world, first, expect=0).result) == {1: "present", 2: "resolved"}
