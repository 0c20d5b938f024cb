"""A merge honours what the fork has decided, and the bot gets past conflicts and barriers."""

from pathlib import Path

import pytest

from tests.support.world import check, lines, outcomes

BOT = 'watch.mode = "merge"'


def new_files(world, revision="main"):
    return [path for path in world.fork.paths(revision) if path.startswith("f")]


def merged_commit(world, pull):
    return world.fork.git("rev-parse", f"{pull.head}^2")


def decide(world, verb, pull):
    world.fork.commit({"decided": pull.merge_commit}, f"No\n\nReactor {verb} Revision: {pull.merge_commit}")


def pick_early(world, sha, files):
    world.fork.commit(files, f"Take it\n\nReactor Cherry-pick Revision: {sha}")


def land(world, method="merge", **how):
    (pull,) = world.fork.open_pulls()
    world.fork.merge(pull, method, **how)
    return pull


@pytest.mark.parametrize(("verb", "state"), [("WontPort", "wont-port"), ("Defer", "deferred")])
def test_what_the_fork_refused_stays_out_even_though_it_conflicts(world, verb, state):
    refused = world.conflicting_pull()
    world.new_files(1)
    decide(world, verb, refused)
    own = world.fork.read("main", "a.txt")

    result = world.run("merge --json").result

    assert [(pick["pr"], pick["action"]) for pick in result["picks"]] == [(1, "leave-out"), (2, "merge")]
    pull = land(world)
    assert not pull.draft and f"it is {state} on main" in pull.body
    assert (world.fork.read("main", "a.txt"), new_files(world)) == (own, ["f2.txt"])
    assert world.states() == {1: state}


def test_a_refused_commit_can_still_be_backported_after_the_merge(world):
    first, _ = world.new_files(2)
    decide(world, "Defer", first)
    world.run("merge")
    land(world)

    world.backport(first)
    land(world, "squash")

    assert (new_files(world), world.states()) == (["f1.txt", "f2.txt"], {})


def test_a_pick_that_the_fork_reverted_does_not_come_back(world):
    first, _ = world.new_files(2)
    world.backport(first)
    land(world, "squash")
    world.run("backout --pr 1 --reason 'It is slow.'")
    land(world, "squash")

    world.run("merge")
    land(world)

    assert (new_files(world), world.states()) == (["f2.txt"], {1: "reverted"})


def test_a_refused_commit_behind_a_conflict_is_reverted_after_the_merge(world):
    world.conflicts_in("x")
    refused, _ = world.new_files(2)
    decide(world, "WontPort", refused)
    world.run("merge --to main", expect=3)
    assert "#2 is not wanted, and is reverted once" in world.fork.only_pull().body
    worktree = Path(world.run("merge --pause --json", expect=3).json["worktree"])
    (worktree / "x").write_text("both\n")

    world.run("continue")
    land(world)

    assert (new_files(world), world.states()) == (["f3.txt"], {2: "wont-port"})


def test_an_early_pick_goes_once_upstream_has_reverted_it(world):
    (first,) = world.new_files(1)
    world.backport(first)
    land(world, "squash")
    world.upstream.land({"f1.txt": None}, "Revert it", f"This reverts commit {first.merge_commit}.")

    world.run("merge")

    assert "picked 1 of them early" in land(world).body
    assert new_files(world) == []


def test_a_merge_that_upstream_takes_back_later_is_a_draft(world):
    (first,) = world.new_files(1)
    world.upstream.land({"f1.txt": None}, "Revert it", f"This reverts commit {first.merge_commit}.")

    result = world.run(f"merge --to {first.merge_commit} --json").result

    assert result["pull_request"]["draft"] and "Upstream reverted #1" in result["warnings"][0]


def test_a_merge_that_uses_a_name_of_a_refused_commit_is_a_draft(world):
    refused = world.upstream.land({"helper.py": "def count_tiles():\n    return 1\n"})
    world.upstream.land({"user.py": "from helper import count_tiles\n\ncount_tiles()\n"})
    decide(world, "WontPort", refused)

    result = world.run("merge --json").result

    assert result["pull_request"]["draft"] and "uses count_tiles, which came with #1" in result["warnings"][0]


def test_a_refusal_takes_the_commit_out_of_the_open_merge_and_keeps_its_resolution(world):
    world.settings(BOT)
    (refused,) = world.new_files(1)
    world.conflicts_in("x")
    worktree = Path(world.run("merge --pause --json", expect=3).json["worktree"])
    (worktree / "x").write_text("both\n")
    branch = world.run("continue --json").result["branch"]
    decide(world, "WontPort", refused)

    world.run("poll")

    assert (new_files(world, branch), world.fork.read(branch, "x")) == ([], "both\n")


@pytest.mark.parametrize("keep", ["nothing", "body", "messages"])
def test_after_a_squashed_merge_the_next_goes_on_from_there_with_its_reverts(world, keep):
    world.settings(BOT)
    world.new_files(1)
    world.upstream.land({"a.txt": lines(l5="first")})
    world.run("merge --revert 1")
    land(world, "squash", keep=keep)
    assert world.run("poll --json").json["results"] == []
    assert world.states() == {1: "reverted", 2: "landed"}
    world.upstream.land({"a.txt": lines(l5="second")})

    world.run("poll")

    assert not land(world).draft
    assert (new_files(world), world.fork.read("main", "a.txt")) == ([], lines(l5="second"))
    assert world.states() == {1: "reverted"}


def test_the_commits_of_a_rebase_merged_pr_are_reverted_newest_first(world):
    world.upstream.land_series([({"f": f"{n}\n"}, f"Step {n}") for n in range(3)], "rebase")
    world.fork.commit({"own": "x\n"})

    result = world.run("merge --revert 1 --json").result

    assert (result["outcome"], new_files(world, result["commit"])) == ("clean", [])


def test_the_bot_merges_what_is_clean_and_then_just_the_conflict(world):
    world.settings(BOT)
    (safe,) = world.new_files(1)
    conflicting = world.conflicting_pull()
    world.new_files(1)

    world.run("poll")
    assert merged_commit(world, world.fork.only_pull()) == safe.merge_commit
    land(world)
    (concern,) = world.run("poll --json").json["needs_a_person"]

    (draft,) = world.fork.open_pulls()
    assert (merged_commit(world, draft), draft.draft) == (conflicting.merge_commit, True)
    assert concern["pull_request"] == draft.number
    worktree = Path(world.run(concern["command"].removeprefix("reactor ") + " --json", expect=3).json["worktree"])
    (worktree / "a.txt").write_text(lines(l5="both"))
    world.run("continue")
    land(world)
    world.run("poll")
    land(world)
    assert new_files(world) == ["f1.txt", "f3.txt"]


@pytest.mark.parametrize("command", ["poll", "merge"])
def test_a_first_commit_that_a_resolver_settles_is_a_resolved_draft(world, command):
    world.settings(BOT, "resolver.command = 'echo both > x'")
    world.conflicts_in("x")

    world.run(command)

    pull = world.fork.only_pull()
    assert pull.draft and "[RESOLVED]" in pull.title and world.fork.read(pull.head, "x") == "both\n"


def test_a_resolved_merge_that_fails_its_tests_is_a_red_draft(world):
    world.settings(BOT, "resolver.command = 'echo both > x'", check("! grep -q both x"))
    world.conflicts_in("x")

    result = world.run("poll --json").result

    assert (outcomes(result), result["tests"]["verdict"]) == ({1: "resolved"}, "failed")
    assert world.fork.only_pull().draft


def test_a_barrier_gets_a_pr_of_its_own(world):
    world.settings(BOT, 'paths.barrier = ["llvm-hash"]')
    pulls = [*world.new_files(1), world.upstream.land({"llvm-hash": "2\n"}), world.new_files(2)[-1]]

    for pull in pulls:
        world.run("poll")
        assert merged_commit(world, world.fork.open_pulls()[0]) == pull.merge_commit
        land(world)


def test_the_bot_waits_at_a_deferred_barrier(world):
    world.settings(BOT, 'paths.barrier = ["llvm-hash"]')
    decide(world, "Defer", world.upstream.land({"llvm-hash": "2\n"}))
    world.new_files(1)

    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert (world.fork.pulls, concern["kind"]) == ({}, "barrier")
    assert world.run("merge --json").result["pull_request"]["draft"]


def test_a_merge_that_a_person_closed_is_named_and_holds_no_pick_back(world):
    world.settings(BOT)
    world.new_files(2)
    world.run("poll")
    assert world.states() == {1: "open", 2: "open"}
    world.fork.only_pull().state = "closed"

    (concern,) = world.run("poll --json").json["needs_a_person"]

    assert (world.fork.open_pulls(), concern["commits"][0]["pr"]) == ([], 1)
    assert world.states() == {1: "pending", 2: "pending"}


def test_the_open_merge_is_closed_once_all_of_it_is_refused(world):
    world.settings(BOT)
    (only,) = world.new_files(1)
    world.run("poll")
    decide(world, "WontPort", only)

    world.run("poll")

    assert world.fork.open_pulls() == [] and "#1: it is wont-port" in "".join(world.replies())
    world.new_files(1)
    world.run("poll")
    assert new_files(world, world.fork.only_pull().head) == ["f2.txt"]


def test_a_pick_of_a_squashed_merge_does_not_stand_for_the_merges_before_it(world):
    world.fork.branch("release", "main")
    for _ in range(2):
        world.new_files(1)
        world.run("merge")
        land(world, "squash")

    world.run(f"backport --upstream example/fork --commit-hash {world.fork.tip()} -t release")
    land(world, "rebase")

    assert world.states("-t release") == {1: "pending", 2: "landed"}


def test_the_bot_takes_a_conflicting_pr_of_several_commits_whole(world):
    world.settings(BOT)
    world.fork.commit({"x": "own\n"})
    steps = [({"f1": "1\n"}, "First"), ({"x": "theirs\n"}, "Second"), ({"f3": "3\n"}, "Third")]
    whole = world.upstream.land_series(steps, "rebase")
    world.new_files(1)

    world.run("poll")

    pull = world.fork.only_pull()
    assert merged_commit(world, pull) == whole.merge_commit and "[CONFLICTS]" in pull.title


@pytest.mark.parametrize("how", [("merge", "messages"), ("squash", "messages"), ("squash", "nothing")])
def test_reverting_a_merge_does_not_land_what_it_kept_out(world, how):
    refused, *_ = world.new_files(3)
    decide(world, "Defer", refused)
    world.run("merge --revert 2")
    land(world, how[0], keep=how[1])

    world.fork.commit({"f3.txt": None}, f'Revert "The merge"\n\nThis reverts commit {world.fork.tip()}.')

    assert world.states() == {1: "deferred", 2: "reverted", 3: "reverted"}


@pytest.mark.parametrize("command", ["merge", "poll", "cherrypick -n 9"])
@pytest.mark.parametrize("was_merged", [False, True])
def test_the_reland_of_a_refused_change_is_a_draft_that_has_it(world, command, was_merged):
    refused, _ = world.new_files(2)
    content = world.upstream.read("main", "f1.txt")
    decide(world, "WontPort", refused)
    if was_merged:
        world.run("merge")
        land(world)
    world.revert(world.upstream, refused.merge_commit)
    world.upstream.land({"f1.txt": content}, 'Reapply "Add f1 (#1)"')

    world.run(command, expect=None)

    (pull,) = (each for each in world.fork.open_pulls() if "relands #1, which is wont-port" in each.body)
    assert pull.draft and "f1.txt" in new_files(world, pull.head)


@pytest.mark.parametrize("command", ["merge", "poll", "cherrypick -n 9"])
def test_a_refused_reland_keeps_its_first_version_out(world, command):
    first, _ = world.new_files(2)
    world.revert(world.upstream, first.merge_commit)
    decide(world, "WontPort", world.upstream.land({"f1.txt": "mended\n"}, 'Reapply "Add f1 (#1)"'))

    world.run(command, expect=None)

    assert new_files(world, world.fork.only_pull().head) == ["f2.txt"]
    assert "so is its reland" in world.run("backport --pr 1 --dry-run --json").result["warnings"][0]
    assert "about the reland" in world.run("wont-port --pr 1 --undo", expect=2).err


def test_a_person_may_pick_a_revert_that_upstream_has_taken_back(world):
    change = world.upstream.land({"a.txt": lines(l5="first")})
    world.run("merge")
    land(world)
    revert = world.revert(world.upstream, change.merge_commit)
    world.revert(world.upstream, revert)
    world.upstream.land({"a.txt": lines(l5="later")})

    world.run(f"backport --commit-hash {revert}")

    (pull,) = world.fork.open_pulls()
    assert pull.draft and world.fork.read(pull.head, "a.txt") == lines()


def test_the_reland_is_ready_where_the_fork_only_followed_upstreams_revert(world):
    (first,) = world.new_files(1)
    world.revert(world.upstream, first.merge_commit)
    world.run("cherrypick -n 2")
    land(world, "rebase")
    world.upstream.land({"f1.txt": "mended\n"}, 'Reapply "Add f1 (#1)"')

    assert not world.run("poll --json").result["pull_request"]["draft"]


def test_a_commit_that_a_merge_kept_out_is_still_lacking_once_its_decision_is_undone(world):
    world.new_files(3)
    world.run("defer --pr 2 --reason 'It can wait.'")
    world.merge_ready()
    world.run("merge")
    world.merge_ready("merge")

    world.run("defer --pr 2 --undo")
    world.merge_ready()

    assert (world.states(), "f2.txt" in world.fork.paths("main")) == ({2: "reverted"}, False)
    assert world.run("backport --pr 2 --json").result["outcome"] == "clean"


def test_a_merge_that_ends_at_a_refused_commit_neither_counts_nor_lists_it_as_merged(world):
    _, refused = world.new_files(2)
    world.run("wont-port --pr 2 --reason 'Not for us.'")
    world.merge_ready()

    ran = world.run(f"merge --to {refused.merge_commit}")

    pull = world.fork.only_pull()
    assert "1 of 2 commits" in ran.out and ran.out.count("Add f2") == 1
    assert "Merges 1 commit of" in pull.body and pull.body.count("Add f2") == 1
    assert "This merges 1 upstream commit," in world.fork.message(pull.head)


@pytest.mark.parametrize("method", ["rebase", "merge"])
def test_a_merge_that_brings_a_pr_without_one_of_its_commits_is_a_draft(world, method):
    world.upstream.land_series([({f"f{n}": "x\n"}, f"Step {n}") for n in range(2)], method)
    refused = world.upstream.git("log", "--format=%H", "main", "--", "f0")
    world.fork.commit({"decided": "x\n"}, f"No\n\nReactor WontPort Revision: {refused}")

    world.run("merge")

    pull = world.fork.only_pull()
    assert new_files(world, pull.head) == ["f1"]
    assert pull.draft and f"without its commit {refused[:12]}" in pull.body


def test_a_merge_up_to_a_revert_takes_it_though_upstream_relands_the_change_later(world):
    (change,) = world.new_files(1)
    world.run("merge")
    land(world)
    revert = world.revert(world.upstream, change.merge_commit)
    world.revert(world.upstream, revert)

    world.run(f"merge --to {revert}")

    assert new_files(world, world.fork.open_pulls()[0].head) == []


@pytest.mark.parametrize("says_so", [True, False])
@pytest.mark.parametrize("command", ["merge --to {between}", "poll", "merge --to {undoing}"])
def test_no_merge_brings_back_an_early_pick_that_a_later_pick_has_undone(world, command, says_so):
    world.settings(BOT)
    picked, between = (pull.merge_commit for pull in world.new_files(2))
    if command == "poll":
        world.conflicting_pull()
    undoing = world.revert(world.upstream, picked) if says_so else world.upstream.land({"f1.txt": None}).merge_commit
    pick_early(world, picked, {"f1.txt": "1\n"})
    pick_early(world, undoing, {"f1.txt": None})

    world.run(command.format(between=between, undoing=undoing))

    pull = world.fork.only_pull()
    assert new_files(world, pull.head) == ["f2.txt"] and "Check that it is gone" not in pull.body


def test_a_merge_does_not_bring_back_an_adapted_pick_whose_revert_was_picked(world):
    world.upstream.land({"a.txt": lines(l5="needed")})
    picked = world.upstream.land({"a.txt": lines(l5="needed", l6="picked")}).merge_commit
    revert = world.revert(world.upstream, picked)
    pick_early(world, picked, {"a.txt": lines(l6="picked")})
    pick_early(world, revert, {"a.txt": lines()})

    world.run(f"merge --to {picked}")

    assert world.fork.read(world.fork.only_pull().head, "a.txt") == lines(l5="needed")


def test_a_merge_brings_what_an_early_pick_lacked_though_a_later_pick_has_changed_its_file(world):
    first = world.upstream.land({"a.txt": lines(l1="first"), "f1": "rest\n"})
    second = world.upstream.land({"a.txt": lines(l1="first", l8="second")})
    pick_early(world, first.merge_commit, {"a.txt": lines(l1="first")})
    pick_early(world, second.merge_commit, {"a.txt": lines(l1="first", l8="second")})

    world.run(f"merge --to {first.merge_commit}")

    head = world.fork.only_pull().head
    assert (new_files(world, head), world.fork.read(head, "a.txt")) == (["f1"], lines(l1="first", l8="second"))
