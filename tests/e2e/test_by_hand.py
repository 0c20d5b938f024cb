"""resolve, continue and abort."""

import shlex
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


def test_abort_for_one_target_spares_another_whose_name_begins_alike(world):
    world.conflicting_pull()
    world.fork.branch("main-next")
    worktree = Path(world.run("resolve --pr 1 -t main-next --json").json["worktree"])
    (worktree / "a.txt").write_text("mine\n")

    for folder in (world.clone, worktree):
        assert "No resolution" in world.run("abort --target main", folder=folder).out

    assert (worktree / "a.txt").read_text() == "mine\n"


def test_while_the_gate_runs_abort_is_refused_and_an_edit_is_kept(world):
    gate = world.hold()
    world.settings(check(gate.command))
    world.conflicting_pull()
    worktree = start(world)
    (worktree / "a.txt").write_text("first\n")
    running = world.start("continue")
    gate.wait()

    assert world.run("abort --json", expect=1).json["error"]["code"] == "busy"
    (worktree / "a.txt").write_text("second\n")
    gate.release()

    assert "a.txt changed while" in running.wait().out
    world.run("continue")
    assert (world.fork.read(world.fork.only_pull().head, "a.txt"), worktree.exists()) == ("second\n", False)


def test_two_resolves_at_once_both_get_a_whole_worktree(world):
    world.conflicting_pull()

    runs = [running.wait() for running in [world.start("resolve --pr 1 --json") for _ in range(2)]]

    (worktree,) = {ran.json["worktree"] for ran in runs}
    assert git(worktree, "status", "--short") == "UU a.txt"


def test_in_a_sparse_clone_an_edit_outside_the_cone_is_taken(world):
    world.git("sparse-checkout", "set", "docs")
    world.conflicting_pull()
    worktree = start(world)
    (worktree / "a.txt").write_text("both\n")
    git(worktree, "update-index", "--skip-worktree", "lib/core.txt")
    (worktree / "lib/core.txt").write_text("adapted\n")

    assert world.run("continue --json").result["picks"][0]["resolved"] == ["a.txt", "lib/core.txt"]


def test_what_the_rules_settled_stays_settled_and_the_persons_conflict_style_is_used(world):
    world.git("config", "merge.conflictStyle", "zdiff3")
    world.fork.commit({"a.txt": lines(l5="ours"), "b.txt": lines(l1="the other file", l4="ours")})
    world.upstream.land({"a.txt": lines(l5="theirs"), "b.txt": lines(l1="the other file", l5="theirs")})

    worktree = start(world)

    assert git(worktree, "diff", "--name-only", "--diff-filter=U") == "a.txt"
    assert "||||||| base\nline 5\n" in (worktree / "a.txt").read_text()
    (worktree / "a.txt").write_text("Title\n=======\n")
    result = world.run("continue --json").result
    assert world.fork.read(result["branch"], "b.txt") == lines(l1="the other file", l4="ours", l5="theirs")
    assert not result["pull_request"]["draft"]


def test_a_resolution_that_changes_nothing_makes_no_commit_and_closes_the_draft(world):
    world.backport(world.conflicting_pull(), expect=3)
    worktree = start(world)
    git(worktree, "checkout", "--ours", "a.txt")

    result = world.run("continue --json").result

    assert (result["outcome"], result["commit"], world.fork.open_pulls()) == ("present", None, [])
    assert not worktree.exists()


def test_the_advice_for_the_forks_own_pr_picks_that_pr_and_not_upstreams(world):
    world.fork.branch("release")
    world.fork.commit({"a.txt": "the release\n"}, branch="release")
    own = world.fork.land({"a.txt": "the fork's fix\n"}, "Our fix")
    world.upstream.land({"b.txt": "unrelated\n"}, number=own.number)
    world.say("/backport to release", on=own.number)
    opened = world.fork.only_pull()

    advice = opened.body.partition("To finish it, run `reactor ")[2].partition("`")[0]

    source = "--upstream example/fork --upstream-branch main"
    assert source in world.fork.message(opened.head) and source in world.replies()[0]
    worktree = Path(world.run(shlex.join([*shlex.split(advice), "--json"])).json["worktree"])
    assert "the fork's fix" in (worktree / "a.txt").read_text()


def test_one_of_several_resolutions_is_chosen_by_its_pr(world):
    world.conflicts_in("x", "y")
    first, second = (Path(world.run(f"resolve --pr {number} --json").json["worktree"]) for number in (1, 2))
    (second / "y").write_text("both\n")

    assert "Several resolutions" in world.run("continue", expect=2).text
    world.run("continue --pr 2")

    assert (world.fork.read(world.fork.only_pull().head, "y"), first.exists()) == ("both\n", True)


def test_neither_a_dry_run_nor_a_refused_skip_ends_a_resolution(world):
    world.conflicting_pull()
    worktree = start(world)
    (worktree / "a.txt").write_text(lines(l5="both"))

    assert "Only a bundle" in world.run("continue --skip", expect=2).text
    assert world.run("continue --dry-run --json").result["outcome"] == "resolved"

    assert (world.fork.open_pulls(), (worktree / "a.txt").read_text()) == ([], lines(l5="both"))
    world.run("continue")
    assert world.fork.read(world.fork.only_pull().head, "a.txt") == lines(l5="both")


def test_a_person_who_asks_for_what_the_rules_resolved_gets_the_conflict_itself(world):
    world.fork.commit({"a.txt": lines(l4="the fork's own")})
    assert world.backport(world.clean_pull())["outcome"] == "resolved"
    worktree = start(world)
    assert git(worktree, "status", "--short") == "UU a.txt"

    (worktree / "a.txt").write_text(lines(l5="otherwise"))
    world.run("continue")

    pull = world.fork.only_pull()
    assert (pull.draft, world.fork.read(pull.head, "a.txt")) == (False, lines(l5="otherwise"))
