"""Finding what a PR landed as, and whether the target needs it."""

import pytest

from tests.support.world import lines

THREE = [({"one.txt": "1\n"}, "First"), ({"one.txt": "1\n2\n"}, "Second"), ({"three.txt": "3\n"}, "Third")]


def shas(result):
    return [pick["sha"] for pick in result["picks"]]


@pytest.mark.parametrize("method", ["squash", "merge"])
def test_a_squash_or_a_merge_commit_is_one_pick(world, method):
    world.upstream.land({"b.txt": "not part of it\n"})
    pull = world.upstream.land_series(THREE, method)

    result = world.backport(pull)

    assert shas(result) == [pull.merge_commit]
    assert world.fork.git("diff", "--name-only", "main", result["branch"]).split() == ["one.txt", "three.txt"]
    assert len(world.github.calls) <= 6


@pytest.mark.parametrize("variables", [{}, {"GITHUB_TOKEN": None}], ids=["with the API", "without"])
def test_a_merge_commit_gets_the_title_of_its_pr(world, variables):
    pull = world.upstream.land_series(THREE, "merge", "Count to three")

    result = world.backport(pull, options="--no-submit", **variables)

    assert result["text"]["title"] == "[Cherry-pick] 'Count to three (#1)'"


@pytest.mark.parametrize(
    "message", ["A fix (#1)", "A fix\n\nPR-URL: https://github.com/triton-lang/triton/pull/1", "A fix\n\nCloses #1"]
)
def test_a_pr_that_a_bot_landed_is_picked(world, message):
    landed = world.upstream.commit({"a.txt": lines(l5="fixed")}, message)
    pull = world.upstream.add_pull("A fix", "topic", state="closed", commits=[landed], fork_point=world.root)
    pull.closed_by = landed if "Closes" in message else None

    assert shas(world.backport(pull)) == [landed]


def test_a_pr_that_another_pr_closed_has_not_landed(world):
    given_up = world.upstream.add_pull("A first try", "topic", state="closed")
    given_up.closed_by = world.clean_pull(body="Closes #1").merge_commit

    assert "closed without being merged" in world.run("backport --pr 1", expect=2).err


@pytest.mark.parametrize("count", [3, 101])
def test_a_rebase_merge_is_all_of_its_commits_oldest_first(world, count):
    world.upstream.land({"b.txt": "not part of it\n"})
    pull = world.upstream.land_series([({f"f{n}": f"{n}\n"}, f"Step {n}") for n in range(count)], "rebase")

    result = world.backport(pull)

    assert shas(result) == pull.commits
    assert world.fork.git("rev-list", "--count", f"main..{result['branch']}") == str(count)
    assert count > 3 or len(world.github.calls) <= 6


def test_a_rebased_pr_is_taken_whole_after_upstream_renamed_its_branch(world):
    pull = world.upstream.land_series(THREE, "rebase")
    pull.base = "master"

    result = world.event("schedule").result

    assert [(pick["pr"], pick["sha"]) for pick in result["picks"]] == [(1, sha) for sha in pull.commits]


def test_the_forks_own_pr_is_backported_after_its_base_was_renamed(world):
    world.fork.branch("release")
    pull = world.fork.land({"a.txt": lines(l5="fixed")})
    pull.base = "master"

    world.say("/backport to release", on=pull.number)

    assert world.fork.read(world.fork.only_pull().head, "a.txt") == lines(l5="fixed")


def test_a_squash_that_took_the_last_commits_subject_is_still_one_pick(world):
    world.upstream.commit({"b.txt": "not part of it\n"}, "Second")
    pull = world.upstream.land_series(THREE, "squash")
    pull.merge_commit = world.upstream.git("commit-tree", "-p", "main^", "-m", "Third", "main^{tree}")
    world.upstream.git("update-ref", "refs/heads/main", pull.merge_commit)

    assert shas(world.backport(pull)) == [pull.merge_commit]


def test_a_range_that_does_not_match_the_prs_change_stops(world):
    pull = world.upstream.land_series(THREE, "rebase")
    world.github.edit_reply = lambda request, reply: (
        [*reply, {"filename": "lost.txt", "additions": 0, "deletions": 0}] if request.endswith("/files") else reply
    )

    assert world.run(f"backport --pr {pull.number} --json", expect=1).json["error"]["code"] == "pr-unsure"
    assert world.fork.branches() == ["main"]


def test_the_merged_event_stands_in_for_an_absent_merge_commit_sha(world):
    pull = world.clean_pull()
    world.github.edit_reply = lambda request, reply: (
        {key: reply[key] for key in reply if key != "merge_commit_sha"} if request.endswith("/pulls/1") else reply
    )

    assert shas(world.backport(pull)) == [pull.merge_commit]


def test_what_is_no_merged_pr_is_refused_before_anything_changes(world):
    world.clean_pull()
    world.upstream.add_pull("Open", "topic")
    world.upstream.add_pull("Closed", "topic", state="closed")
    world.upstream.issues.add(4)

    for number, said in ((2, "still open"), (3, "closed without"), (4, "an issue"), (9, "not found")):
        assert said in world.run(f"backport --pr 1,{number}", expect=2).err
    assert (world.fork.branches(), world.github.writes()) == (["main"], [])


@pytest.mark.parametrize("option", ["--depth=1", "--filter=blob:none"])
def test_a_shallow_or_blobless_clone_gives_the_same_tree(world, option):
    world.fork.commits([({"a.txt": lines(l20="the fork's")}, "Tune"), ({"b.txt": "more\n"}, "More")])
    clone = world.new_clone("thin", option, "--no-checkout")
    pull = world.clean_pull()
    world.fork.commit({".reactor/config.toml": '[[tests.checks]]\nname = "c"\nrun = "grep -q core lib/core.txt"\n'})

    result = world.backport(pull, folder=clone)

    assert (result["tree"], result["tests"]["verdict"]) == (world.cherry_picked_tree(pull.merge_commit), "passed")


def test_a_change_that_is_there_is_present(world):
    pull = world.clean_pull()
    world.fork.commit({"a.txt": lines(l5="fixed", l20="and more")})

    result = world.backport(pull)

    assert (result["outcome"], result["pull_request"], world.github.writes()) == ("present", None, [])


def test_a_subject_alone_does_not_make_a_conflicting_pick_present(world):
    pull = world.clean_pull()
    world.fork.commit({"a.txt": lines(l5="adapted")}, "A fix (#1) (#900)")

    assert world.states() == {1: "landed"}
    assert "evidence: title" in world.backport(pull, expect=3)["warnings"][0]


def test_a_pick_that_the_fork_reverted_can_be_picked_again(world):
    pull = world.clean_pull()
    world.backport(pull)
    (merged,) = world.merge_ready()
    assert world.backport(pull)["outcome"] == "present"
    world.revert(world.fork, merged)

    assert world.backport(pull)["pull_request"]["created"]
    assert world.fork.read(world.fork.only_pull().head, "a.txt") == lines(l5="fixed")


def test_a_pr_that_upstream_reverted_is_a_draft_that_names_the_revert(world):
    pull = world.clean_pull()
    world.revert(world.upstream, pull.merge_commit, 'Revert "A fix (#1)" (#2)')

    result = world.backport(pull)

    assert result["pull_request"]["draft"]
    assert "reverted #1 later, in #2" in result["warnings"][0]
    assert "in #2" in world.fork.only_pull().body


def test_many_prs_are_found_in_history_and_a_rebased_one_is_still_taken_whole(world):
    squashed = world.new_files(9)
    rebased = world.upstream.land_series([*THREE[:2], (THREE[2][0], "Third (#10)")], "rebase")

    result = world.backport(*squashed, rebased, options="--bundle")

    assert [pick["pr"] for pick in result["picks"]] == [*range(1, 10), 10, 10, 10]
    assert result["tree"] == world.upstream.git("rev-parse", "main^{tree}")


def test_without_the_api_a_number_that_no_commit_or_several_name_is_refused(world):
    world.upstream.commits([({"x": "1\n"}, "One (#7)"), ({"y": "1\n"}, "Two (#8)"), ({"z": "1\n"}, "Three (#7)")])

    ran = (world.run(f"backport --pr {number} --json", expect=2, GITHUB_TOKEN=None) for number in (7, 9))

    assert [each.json["error"]["code"] for each in ran] == ["pr-ambiguous", "pr-not-found"]
