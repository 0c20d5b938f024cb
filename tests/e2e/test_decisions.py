"""Deferring and refusing upstream changes."""

import pytest


@pytest.mark.parametrize("keep", ["messages", "nothing"])
def test_decisions_go_through_prs_that_never_conflict(world, keep):
    world.new_files(3)
    world.run("defer --pr 1 --reason 'Waits for the \"LLVM\" bump'")
    world.run("wont-port --pr 2 --reason 'CI only'")
    assert len(world.merge_ready(keep=keep)) == 2

    entries = world.status()["entries"]

    assert [entry["state"] for entry in entries] == ["deferred", "wont-port", "pending"]
    assert entries[0]["evidence"]["reason"] == 'Waits for the "LLVM" bump'
    assert [pick["pr"] for pick in world.run("cherrypick -n 3 --json").result["picks"]] == [3]


def test_a_later_pick_overrides_a_decision(world):
    pull = world.clean_pull()
    world.run("defer --pr 1 --reason Later")
    assert f"Reactor Defer Revision: {pull.merge_commit}" in world.fork.message(world.fork.only_pull().head)
    world.merge_ready()

    assert "deferred" in world.backport(pull)["warnings"][0]
    world.merge_ready()
    assert world.states() == {1: "landed"}
    assert "has landed" in world.run("defer --pr 1 --reason Later", expect=2).err


@pytest.mark.parametrize("by_file", [True, False])
def test_a_decision_can_be_undone(world, by_file):
    pull = world.clean_pull()
    if by_file:
        world.run("wont-port --pr 1 --reason No")
        world.merge_ready()
    else:
        world.fork.commit({"own": "x\n"}, f"No\n\nReactor WontPort Revision: {pull.merge_commit}")

    world.run("wont-port --pr 1 --undo")
    world.merge_ready(keep="nothing")

    assert world.states() == {1: "pending"}


def test_a_decision_needs_its_reason(world):
    world.clean_pull()

    assert "--reason" in world.run("defer --pr 1", expect=2).err


@pytest.mark.parametrize(("text", "said"), [("version = 2", "Upgrade Reactor"), ("decision = ", "damaged")])
def test_a_decision_file_that_cannot_be_read_is_named(world, text, said):
    path = f".reactor/decisions/{world.clean_pull().merge_commit}.toml"
    world.fork.commit({path: text})

    error = world.run("status", expect=2).err

    assert path in error and said in error


def test_a_decision_that_the_target_has_opens_no_second_pr(world):
    world.clean_pull()
    world.run("defer --pr 1 --reason 'It can wait.'")
    world.merge_ready()

    (again,) = world.run("defer --pr 1 --reason 'It can wait.' --json").json["decisions"]

    assert (again["pull_request"], world.fork.open_pulls()) == (None, [])
