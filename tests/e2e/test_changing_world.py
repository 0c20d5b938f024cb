"""The world changes while a run waits. What is published is planned from the world as it is then."""

import re
from pathlib import Path

import pytest

from tests.support.pausing import go_on, pause, stop_of
from tests.support.workflow import Workflow
from tests.support.world import check, lines, outcomes


def history(world, branch):
    return world.fork.git("rev-list", branch).split()


@pytest.mark.parametrize("command", ["backport --pr 1", "cherrypick", "merge"])
def test_a_file_that_is_purged_during_a_pause_does_not_come_back(world, command):
    world.conflicts_in("x")
    clean = world.fork.tip()
    leak = world.fork.commit({"secret": "leaked\n"})
    paused = pause(world, command)
    world.fork.branch("main", clean)

    result = go_on(world, paused, expect=0).result

    assert world.fork.read(result["branch"], "x") == "both in x\n" and not result["pull_request"]["draft"]
    assert "secret" not in world.fork.paths(result["branch"]) and leak not in history(world, result["branch"])


def test_a_file_that_is_purged_while_the_gate_runs_does_not_come_back(world):
    gate = world.hold()
    world.settings(check(gate.command))
    world.fork.commit({"secret": "leaked\n"})
    world.new_files(1)
    running = world.start("backport --pr 1 --json")
    gate.wait()
    world.fork.branch("main", world.root)
    gate.release()

    result = running.wait().result

    assert (result["tests"]["verdict"], history(world, result["branch"])[1:]) == ("passed", [world.root])


@pytest.mark.parametrize("command", ["backport --pr 1,2,3,4,5 --bundle", "cherrypick -n 9"])
def test_what_is_refused_backed_out_or_dropped_upstream_during_a_pause_is_left_out(world, command):
    world.conflicts_in("x")
    refused, backed_out, kept, _ = (pull.merge_commit for pull in world.new_files(4))
    paused = pause(world, command)
    world.fork.commit({"own": "x\n"}, f"Never\n\nReactor WontPort Revision: {refused}")
    world.revert(world.fork, world.fork.commit({"f3.txt": "3\n"}, f"Take\n\nReactor Backport Revision: {backed_out}"))
    world.upstream.branch("main", kept)

    result = go_on(world, paused, expect=0).result

    assert outcomes(result) == {1: "resolved", 4: "clean"}
    assert [path for path in world.fork.paths(result["branch"]) if path.startswith("f")] == ["f4.txt"]
    assert "#2 is left out, because it is wont-port on main by now" in world.fork.only_pull().body


def test_a_pick_that_upstream_reverts_during_a_pause_makes_a_draft_that_says_so(world):
    world.conflicts_in("x")
    (regretted,) = world.new_files(1)
    paused = pause(world)
    world.revert(world.upstream, regretted.merge_commit)

    go_on(world, paused, expect=0)

    assert world.fork.only_pull().draft and "Upstream reverted #2" in world.fork.only_pull().body


def test_a_resolution_of_a_pick_that_is_refused_meanwhile_is_kept_aside(world):
    (pull,) = world.conflicts_in("x")
    paused = pause(world, "backport --pr 1")
    world.fork.commit({"own": "x\n"}, f"Never\n\nReactor WontPort Revision: {pull.merge_commit}")

    ran = go_on(world, paused, expect=0)

    folder = Path(re.search(r"It is kept in (\S+)\.$", ran.result["warnings"][-1])[1])
    assert (world.fork.pulls, [file.read_text() for file in folder.rglob("x")]) == ({}, ["both in x\n"])


def test_a_refusal_that_a_person_overrode_stays_overridden_but_a_later_one_counts(world):
    (pull,) = world.conflicts_in("x")
    world.fork.commit({"own": "1\n"}, f"Later\n\nReactor Defer Revision: {pull.merge_commit}")
    world.backport(pull, expect=3)
    world.fork.commit({"own": "2\n"})
    world.run("poll")
    opened = world.fork.only_pull()
    assert opened.state == "open"

    world.fork.commit({"own": "3\n"}, f"Never\n\nReactor WontPort Revision: {pull.merge_commit}")
    world.run("poll")

    assert opened.state == "closed"


@pytest.mark.parametrize("command", ["cherrypick -n 9", "resolve --pr 1", "merge"])
def test_of_two_people_at_one_stop_the_second_is_shown_both_resolutions(world, command):
    world.conflicts_in("x")
    laptop = world.new_clone("laptop")
    first, second = (world.run(f"{command} --pause --json", None, folder=each) for each in (world.clone, laptop))
    published = go_on(world, first, expect=0, text="first\n").result

    told = go_on(world, second, folder=laptop, text="second\n")

    assert "another resolution" in told.result["warnings"][-1]
    assert re.fullmatch(r"<{7}.*\nfirst\n={7}\nsecond\n>{7}.*\n", (stop_of(told)[1] / "x").read_text())
    assert "markers are left in x" in world.run("continue --publish", expect=None, folder=laptop).text
    assert world.fork.tip(published["branch"]) == published["commit"]
    go_on(world, told, expect=0, folder=laptop, text="agreed\n")
    assert world.fork.read(world.fork.only_pull().head, "x") == "agreed\n"


def test_a_skip_does_not_drop_a_resolution_that_the_person_has_not_seen(world):
    world.conflicts_in("x")
    world.new_files(1)
    laptop = world.new_clone("laptop")
    pause(world, folder=laptop)
    published = go_on(world, pause(world), expect=0).result

    told = world.run("continue --skip --json", expect=3, folder=laptop)

    assert ((stop_of(told)[1] / "x").read_text(), world.fork.tip(published["branch"])) == (
        "both in x\n",
        published["commit"],
    )
    assert outcomes(world.run("continue --skip --json", expect=3, folder=laptop).result) == {1: "conflict", 2: "clean"}


def test_the_paused_series_is_found_after_its_first_pick_has_landed(world):
    (first,) = world.new_files(1)
    world.conflicts_in("x")
    _, worktree = stop_of(pause(world))
    (worktree / "x").write_text("half done\n")
    world.fork.commit({"f1.txt": "1\n"}, f"Take\n\nReactor Backport Revision: {first.merge_commit}")

    assert stop_of(pause(world)) == (2, worktree) and (worktree / "x").read_text() == "half done\n"
    assert outcomes(world.run("continue --json").result) == {1: "present", 2: "resolved"}


def test_a_resolved_bundle_that_no_longer_fits_gets_one_comment_with_the_command(world):
    world.conflicting_pull()
    published = go_on(world, pause(world), expect=0, text=lines(l5="both")).result
    world.fork.commit({"a.txt": lines(l5="the fork again")})

    first = world.run("poll --json")
    world.github.calls.clear()
    world.run("poll")

    (comment,) = world.replies()
    assert "`reactor resolve --pr 1 --target main --bundle`" in comment
    assert "reactor resolve --pr 1 --target main --bundle" in first.text
    assert (world.fork.tip(published["branch"]), world.github.writes()) == (published["commit"], [])
    go_on(world, world.run("resolve --pr 1 --bundle --json"), expect=0, text=lines(l5="both again"))
    assert not world.fork.only_pull().draft


def test_a_pr_that_was_resolved_by_hand_is_held_back_once_its_base_is_purged(world):
    world.conflicts_in("x")
    clean = world.fork.tip()
    world.fork.commit({"secret": "leaked\n"})
    go_on(world, pause(world, "backport --pr 1"), expect=0)
    world.fork.branch("main", clean)

    world.run("poll")

    pull = world.fork.only_pull()
    assert pull.draft and "`reactor resolve --pr 1 --target main`" in world.replies()[0]
    world.run("resolve --pr 1")
    world.run("continue")
    assert (pull.draft, world.fork.paths(pull.head)[-2:]) == (False, ["lib/core.txt", "x"])


def test_the_publish_phase_drops_what_was_refused_or_has_landed_since_the_plan(world):
    world.settings(check("true"))
    refused, landed, _ = world.new_files(3)
    workflow = Workflow(world)
    workflow.test()
    world.fork.commit({"own": "x\n"}, f"Never\n\nReactor WontPort Revision: {refused.merge_commit}")
    world.fork.commit({"f2.txt": "2\n"}, f"Take\n\nReactor Backport Revision: {landed.merge_commit}")

    results = workflow.run("publish").json["results"]

    assert [each["published"] for each in results] == ["nowhere", "nowhere", "pull-request"]
    assert (world.fork.only_pull().head, results[2]["tests"]["verdict"]) == ("reactor/main/pr-3", "passed")


def test_in_the_phases_a_draft_that_turns_clean_takes_the_place_that_a_new_pick_wanted(world):
    world.settings("watch.max_open = 1")
    world.conflicting_pull()
    world.run("poll")
    world.fork.commit({"a.txt": lines()})
    world.new_files(1)

    Workflow(world).finish()

    assert [(pull.head, pull.draft) for pull in world.fork.open_pulls()] == [("reactor/main/pr-1", False)]


def test_a_pick_that_was_not_tested_since_a_bundle_held_it_is_not_published_once_that_is_closed(world):
    world.settings(check("true"))
    world.new_files(2)
    world.run("cherrypick -n 2")
    workflow = Workflow(world, "/backport 1")
    world.fork.only_pull().state = "closed"

    workflow.run("publish", expect=None)

    assert world.fork.open_pulls() == [] and "Run again" in world.replies()[-1]
