"""Work that the release 6d14c94 left unfinished. It wrote all of stored/released/, which is never edited."""

import json
from pathlib import Path

import pytest

from tests.support.hosted import git

STORED = Path(__file__).parents[1] / "stored/released"
PAUSED = "main-pr-1-1a5f"


@pytest.fixture
def world(make_world):
    """The fork has settings and a decision on #3, a conflict draft for #2, and in its clone #1 is half resolved."""
    world = make_world({"unused": "x\n"})
    for hosted in (world.fork, world.upstream):
        hosted.git("update-ref", "-d", "refs/heads/main")
        hosted.git("fast-import", "--quiet", stdin=(STORED / "history.fast-export").read_bytes())
    world.upstream.git("branch", "-M", "upstream", "main")
    world.fork.git("branch", "-D", "upstream")
    first, second, add_c, add_f3 = world.upstream.git("rev-list", "--reverse", "main").split()[1:]
    for number, commits in enumerate(([first, second], [add_c], [add_f3]), 1):
        fields = {"merge_commit": commits[-1], "commits": commits, "fork_point": f"{commits[0]}^"}
        world.upstream.add_pull("A series", "topic", number, state="closed", **fields)
    world.fork.add_pull(**json.loads((STORED / "pull.json").read_text()))
    world.clone = world.new_clone("released")

    world.git("fetch", "-q", world.upstream.path, "main")
    world.worktree = world.clone / ".git/reactor/resolve" / PAUSED
    world.git("worktree", "add", "-q", "--detach", world.worktree)
    (world.worktree / "a.txt").write_text("both\n")
    git(world.worktree, "commit", "-qam", "scratch")
    git(world.worktree, "cherry-pick", "-n", second, check=False)
    state = (STORED / f"{PAUSED}.json").read_text().replace("$clone", str(world.clone))
    Path(f"{world.worktree}.json").write_text(state)
    return world


def test_the_paused_resolution_is_finished_under_the_stored_settings(world):
    assert "markers are left in b.txt" in world.run("continue", expect=3).out
    (world.worktree / "b.txt").write_text("both\n")

    result = world.run("continue --json").result

    tip = result["commit"]
    assert world.fork.read(tip, "a.txt") == world.fork.read(tip, "b.txt") == "both\n"
    assert "Reason: A stored reason." in world.fork.message(f"{tip}^") and not world.worktree.exists()
    assert (result["text"]["title"], result["tests"]["verdict"]) == (
        "[fork] [Cherry-pick][RESOLVED] 'A series (#1)'",
        "passed",
    )


def test_the_open_draft_is_picked_again_and_the_decision_holds(world):
    pull = world.fork.only_pull()
    world.fork.commit({"c.txt": None})

    world.run("poll")

    assert (pull.draft, pull.title, world.fork.read(pull.head, "c.txt")) == (
        False,
        "[fork] [Cherry-pick] 'Add c (#2)'",
        "theirs\n",
    )
    assert "A stored note." in pull.body and "conflicts remain" not in pull.body and world.replies() == []
    assert world.states()[3] == "wont-port"
