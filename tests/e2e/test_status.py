"""`reactor status`: blockers, follow-ups and lag."""

from reactor.ledger.overview import full_ledger
from reactor.status.blockers import find_blockers, held_up_by
from reactor.workspace import Workspace, WorkspaceOptions
from tests.support.world import lines


def chain(world):
    """#1 conflicts; #2 builds on it and #3 on #2; #4 stands alone."""
    world.conflicting_pull()
    world.upstream.land({"a.txt": lines(l5="second"), "new.txt": "one\n"})
    world.upstream.land({"new.txt": "two\n"})
    world.new_files(1)


def test_a_commit_holds_up_only_what_cannot_be_picked_without_it(world):
    chain(world)
    world.upstream.land({"f4.txt": "changed\n"})
    world.git("remote", "set-url", "origin", world.fork.path)
    world.git("pull", "-q")
    workspace = Workspace(WorkspaceOptions(repo=str(world.clone), upstream=str(world.upstream.path)), print)
    (ledger,) = full_ledger(workspace.fork, workspace.source(), ["main"])

    held = {commit.pr: [each.pr for each in held_up_by(ledger, commit, use_rules=True)] for commit in ledger.gap}
    assert held == {1: [2, 3], 2: [3], 3: [], 4: [5], 5: []}
    assert [blocker.commit.pr for blocker in find_blockers(ledger, use_rules=True, barrier=())] == [1]
