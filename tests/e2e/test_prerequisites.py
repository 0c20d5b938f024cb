"""What a conflicting pick needs."""

import pytest

from tests.support.world import lines


@pytest.fixture
def goal(world):
    """#4 needs #3, which needs #1. #2 only touches the file."""
    world.upstream.land({"a.txt": lines(l5="one")})
    world.upstream.land({"a.txt": lines(l5="one", l25="apart")})
    world.upstream.land({"a.txt": lines(l5="two", l25="apart")})
    return world.upstream.land({"a.txt": lines(l5="three", l25="apart")})


def test_the_needs_are_named_with_none_spare(world, goal):
    ran = world.run("backport --pr 4 --json", expect=3)

    assert [need["pr"] for need in ran.result["needs"]] == [1, 3]
    assert "Needs: #1, #3" in ran.err
    assert "**Needs:**" in world.fork.only_pull().body


def test_with_deps_takes_them_and_replaces_the_draft(world, goal):
    world.backport(goal, expect=3)

    result = world.backport(goal, options="--with-deps")

    assert [(pick["pr"], pick["prerequisite"]) for pick in result["picks"]] == [(1, True), (3, True), (4, False)]
    assert world.fork.read(world.fork.only_pull().head, "a.txt") == lines(l5="three")
    assert "a prerequisite of upstream's #4" in world.fork.message(f"{result['branch']}^")


def test_with_deps_comes_before_an_automatic_resolution(world):
    world.upstream.land({"a.txt": lines(l4="before")})
    pull = world.upstream.land({"a.txt": lines(l4="before", l5="fixed")})

    assert world.backport(pull, options="--dry-run")["outcome"] == "resolved"
    assert world.backport(pull, options="--dry-run --with-deps")["outcome"] == "clean"


def test_a_file_that_an_earlier_commit_adds(world):
    world.upstream.land({"new.txt": lines()})

    result = world.backport(world.upstream.land({"new.txt": lines(l5="fixed")}), expect=3)

    assert [need["pr"] for need in result["needs"]] == [1]


def test_the_forks_own_change_is_named_as_the_cause(world):
    result = world.backport(world.conflicting_pull(), expect=3)

    assert result["needs"] == []
    assert f"the fork's own change {world.fork.tip()[:12]} (Tune the fork)" in result["warnings"][0]


def test_a_deferred_prerequisite_is_named_and_not_taken(world, goal):
    world.fork.commit({"own": "x\n"}, f"Wait\n\nReactor Defer Revision: {world.upstream.pulls[1].merge_commit}")

    assert "needs #1, which is deferred" in world.backport(goal, options="--with-deps", expect=3)["warnings"][0]


def test_the_search_is_bounded_and_says_so(world, goal):
    world.settings("prerequisites.max_candidates = 1")

    result = world.backport(goal, expect=3)

    assert result["needs"] == [] and "stopped after 1" in result["warnings"][-1]


def test_a_clean_pick_that_needs_a_name_is_a_draft_even_in_a_partial_clone(make_world):
    world = make_world({"lib.h": "int old();\n", "other.h": "int other();\n", "use.cpp": "int a;\n"})
    world.upstream.land({"lib.h": "int helper();\n"})
    pull = world.upstream.land({"use.cpp": "int a = helper() + other();\n"})
    clone = world.new_clone("partial", "--filter=blob:none", "--no-checkout")

    result = world.backport(pull, folder=clone)

    assert result["pull_request"]["draft"]
    assert "#2 uses helper, which came with #1" in " ".join(result["warnings"])


def test_a_name_whose_commit_the_fork_took_in_its_own_way_is_not_reported(make_world):
    world = make_world({"lib.h": "int old();\n", "use.cpp": "int a;\n"})
    brought = world.upstream.land({"lib.h": "int helper();\n"}).merge_commit
    world.fork.commit({"lib.h": "int HELPER(er)();\n"}, f"A fix\n\n(cherry picked from commit {brought})")

    result = world.backport(world.upstream.land({"use.cpp": "int a = helper();\n"}))

    assert "came with" not in " ".join(result["warnings"])
