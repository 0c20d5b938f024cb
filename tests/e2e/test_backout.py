"""`reactor backout`."""

import pytest

from tests.support.pausing import go_on, pause
from tests.support.workflow import Workflow
from tests.support.world import check, lines

BACKOUT = "backout --pr 1 --reason 'It slows the build.'"


@pytest.mark.parametrize("landed_by", ["squash", "rebase", "merge", "a bare squash", "ancestry"])
@pytest.mark.parametrize("keep", ["messages", "body", "nothing"])
def test_one_change_of_a_bundle_is_undone_and_stays_out(world, landed_by, keep):
    world.new_files(2)
    world.run("merge" if landed_by == "ancestry" else "cherrypick -n 2")
    world.merge_ready(*{"a bare squash": ("squash", "nothing"), "ancestry": ("merge",)}.get(landed_by, (landed_by,)))

    result = world.run(f"{BACKOUT} --json").result
    world.merge_ready(keep=keep)

    assert result["picks"][0]["action"] == "revert" and "It slows the build." in result["text"]["body"]
    assert {"f1.txt", "f2.txt"} & set(world.fork.paths("main")) == {"f2.txt"}
    assert world.states("--pr 1,2") == {1: "reverted", 2: "landed"}
    assert world.run("poll --json").json["results"] == []
    assert world.run(f"{BACKOUT} --json").result["outcome"] == "present"


def test_a_resolution_inside_a_squashed_bundle_is_undone_too_also_in_phases(world):
    world.fork.commit({".reactor/config.toml": check("true")})
    world.conflicting_pull()
    world.new_files(1)
    branch = go_on(world, pause(world), expect=0, text=lines(l5="both")).result["branch"]
    world.merge_ready()
    world.fork.git("branch", "-D", branch)

    (result,) = Workflow(world, "/reactor backout 1 It slows the build.").finish()

    assert (result["outcome"], result["tests"]["verdict"]) == ("clean", "passed")
    assert world.fork.read(result["branch"], "a.txt") == lines(l5="the fork's own")
    (reviewed,) = world.run(f"review {result['pull_request']['number']} --json").json["picks"]
    assert (reviewed["same_as_upstream"], reviewed["resolved_by"]) == (False, None)
    world.merge_ready()
    assert world.status("--pr 1")["entries"][0]["evidence"]["reason"] == "It slows the build."


def test_it_names_what_builds_on_the_change_and_the_other_targets(world):
    world.upstream.land({"util.py": "def fresh_helper():\n    return 1\n"})
    world.upstream.land({"user.py": "from util import fresh_helper\nfresh_helper()\n"})
    world.new_files(1)
    world.run("cherrypick -n 3")
    world.merge_ready("rebase")
    world.fork.branch("release")

    result = world.run(f"{BACKOUT} --json").result

    builds_on, elsewhere = result["warnings"]
    assert "build on #1: #2." in builds_on and "landed on release too" in elsewhere and result["pull_request"]["draft"]


def test_a_conflict_is_a_draft_and_then_resolved_by_hand(world):
    world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})
    world.run("cherrypick -n 2")
    world.merge_ready("rebase")

    ran = world.run(f"{BACKOUT} --json", 3)
    assert "build on #1: #2." in ran.result["warnings"][0] and "reactor backout --pr 1" in ran.err
    resolved = go_on(world, pause(world, BACKOUT), expect=0, text=lines(l5="again")).result
    world.fork.commit({"elsewhere": "x\n"})
    again = world.run(f"{BACKOUT} --json").result

    assert resolved["pull_request"]["number"] == again["pull_request"]["number"] == world.fork.only_pull().number
    assert world.fork.read(again["branch"], "a.txt") == lines(l5="again")


def test_a_pr_of_several_commits_is_undone_newest_first(world):
    world.upstream.land_series([({"x": "1\n"}, "Add x"), ({"x": "2\n"}, "Change x")], "rebase")
    world.run("backport --pr 1")
    world.merge_ready("rebase")

    result = world.run(f"{BACKOUT} --json").result

    assert result["outcome"] == "clean" and "x" not in world.fork.paths(result["branch"])


def test_it_needs_a_reason_and_a_change_that_has_landed(world):
    world.clean_pull()

    assert world.run("backout --pr 1 --json", 2).json["error"]["code"] == "no-reason"
    assert world.run(f"{BACKOUT} --json", 2).json["error"]["code"] == "not-landed"


def test_all_that_landed_after_a_barrier_builds_on_it(world):
    world.settings('paths.barrier = ["llvm.txt"]')
    world.upstream.land({"llvm.txt": "2\n"})
    world.new_files(1)
    world.run("cherrypick -n 2")
    world.merge_ready("rebase")

    result = world.run(f"{BACKOUT} --json").result

    assert result["pull_request"]["draft"] and "build on #1: #2." in result["warnings"][0]
