"""The bot takes nothing that follows a missing barrier. A person may, and is warned."""

import pytest

BARRIER = 'paths.barrier = ["llvm.txt"]'


def heads(world):
    return [pull.head.rpartition("/")[2] for pull in world.fork.open_pulls()]


def test_what_follows_a_barrier_waits_until_that_has_landed(world):
    world.settings(BARRIER)
    world.new_files(1)
    world.upstream.land({"llvm.txt": "2\n"})
    world.new_files(1)

    world.run("poll")
    assert heads(world) == ["pr-1", "pr-2"]
    world.merge_ready()
    world.run("poll")

    assert heads(world) == ["pr-3"]


@pytest.mark.parametrize("watch", ["", "watch.bundle = true", 'watch.paths = ["f*"]', "watch.since = 'BUMP'"])
def test_a_barrier_that_conflicts_or_is_not_watched_holds_too(world, watch):
    (bump,) = world.conflicts_in("llvm.txt")
    world.settings(BARRIER, watch.replace("BUMP", bump.merge_commit))
    world.new_files(1)

    world.run("poll")
    world.merge_ready()
    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert not any("f2.txt" in world.fork.paths(branch) for branch in world.fork.branches())
    assert (concern["kind"], concern["commits"][0]["pr"], concern["holds_up"][0]["pr"]) == ("barrier", 1, 2)


@pytest.mark.parametrize("lifted_by", ["a refusal", "upstream's revert", "a later version", "the same content"])
def test_a_barrier_that_the_target_can_do_without_holds_nothing(world, lifted_by):
    world.settings(BARRIER, 'watch.paths = ["f*"]')
    bump = world.upstream.land({"llvm.txt": "2\n"})
    if lifted_by == "a refusal":
        world.run("wont-port --pr 1 --reason Never")
        world.merge_ready()
    elif lifted_by == "upstream's revert":
        world.revert(world.upstream, bump.merge_commit)
    elif lifted_by == "a later version":
        later = world.upstream.land({"llvm.txt": "3\n"})
        world.fork.commit({"llvm.txt": "3\n"}, f"Bump\n\nReactor Backport Revision: {later.merge_commit}")
    else:
        world.fork.commit({"llvm.txt": "2\n", "other": "x\n"})
    (pull,) = world.new_files(1)

    world.run("poll")

    assert heads(world) == [f"pr-{pull.number}"]


def test_a_person_passes_a_barrier_with_a_warning_and_the_bot_leaves_that(world):
    world.settings(BARRIER)
    world.conflicts_in("llvm.txt")

    result = world.backport(*world.new_files(1))
    world.run("poll")

    assert "past the barrier #1" in result["warnings"][0]
    assert not world.fork.pulls[result["pull_request"]["number"]].draft
