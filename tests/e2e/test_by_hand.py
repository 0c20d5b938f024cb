"""resolve, continue and abort."""

import shutil
from pathlib import Path

from tests.support.hosted import git
from tests.support.world import check, lines


def start(world, folder=None):
    return Path(world.run("resolve --pr 1 --json", folder=folder).json["worktree"])


def test_a_draft_from_another_machine_is_finished_and_marked_ready(world):
    world.fork.commit({"a.txt": lines(l5="the fork's own"), ".reactor/config.toml": check("! grep -q wrong a.txt")})
    world.backport(world.clean_pull(body="# A heading"), expect=3)
    worktree = start(world, laptop := world.new_clone("laptop"))
    assert git(worktree, "status", "--short") == "UU a.txt"
    assert "markers are left in a.txt" in world.run("continue", expect=3, folder=worktree).out

    (worktree / "a.txt").write_text(lines(l5="wrong"))
    world.run("continue", expect=4, folder=laptop)
    assert world.fork.only_pull().draft
    (worktree / "a.txt").write_text(lines(l5="both"))
    result = world.run("continue --json --reason 'Both are needed.'", folder=worktree).result

    opened = world.fork.only_pull()
    message = world.fork.message(opened.head)
    assert (opened.draft, opened.title) == (False, "[Cherry-pick][RESOLVED] 'A fix (#1)'")
    assert world.fork.read(opened.head, "a.txt") == lines(l5="both")
    assert "> # A heading" in message and "Reason: Both are needed." in message and "Reactor-Seal" not in message
    assert (world.fork.statuses[result["commit"]], worktree.exists()) == ("success", False)
    world.run("backport --pr 1", expect=1)
    assert world.fork.tip(opened.head) == result["commit"]


def test_each_conflict_of_a_series_is_handed_over_in_turn(world):
    world.fork.commit({"a.txt": "ours\n", "b.txt": None})
    world.upstream.land_series([({"a.txt": "theirs\n"}, "First"), ({"b.txt": "theirs\n"}, "Second")], "rebase")
    worktree = start(world)
    (worktree / "a.txt").write_text("both\n")
    world.run("continue", expect=3)

    assert "git rm" in world.run("continue", expect=3).out
    git(worktree, "rm", "-qf", "b.txt")
    world.run("continue")

    head = world.fork.only_pull().head
    assert (world.fork.read(head, "a.txt"), "b.txt" in world.fork.paths(head)) == ("both\n", False)


def test_edits_survive_a_second_resolve_and_a_new_file_is_not_lost(world):
    world.conflicting_pull()
    worktree = start(world)
    (worktree / "a.txt").write_text("mine\n")
    (worktree / "notes.txt").write_text("mine too\n")

    assert start(world) == worktree
    assert "notes.txt" in world.run("continue", expect=3).out
    git(worktree, "add", "notes.txt")
    assert world.run("continue --json").result["picks"][0]["resolved"] == ["a.txt", "notes.txt"]


def test_abort_always_works(world):
    world.conflicting_pull()
    for damage in (lambda _: None, shutil.rmtree, lambda folder: Path(f"{folder}.json").write_text("{")):
        worktree = start(world)
        damage(worktree)

        world.run("abort")

        assert list(worktree.parent.iterdir()) == []
        assert len(world.git("worktree", "list").split("\n")) == 1
    assert "No resolution" in world.run("abort").out
    assert "reactor resolve" in world.run("continue", expect=2).err
