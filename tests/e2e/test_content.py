"""What gets into the commit."""

from tests.support.world import check, lines


def test_a_folder_that_the_fork_moved_takes_edits_and_new_files(world):
    core = world.fork.read("main", "lib/core.txt")
    world.fork.commit({"lib/core.txt": None, "src/core.txt": core})
    pull = world.upstream.land({"lib/core.txt": core + "more\n", "lib/new.txt": "new\n"})

    result = world.backport(pull)

    assert world.fork.git("diff", "--name-only", "main", result["branch"]).split() == ["src/core.txt", "src/new.txt"]
    assert "has moved" in world.fork.only_pull().body


def test_an_edit_to_a_file_that_the_fork_deleted_is_a_conflict_named_as_such(world):
    world.fork.commit({"a.txt": None})

    assert world.backport(world.clean_pull(), expect=3)["picks"][0]["conflicts"] == ["a.txt"]
    assert "the target does not have it" in world.fork.only_pull().body


def test_odd_files_give_the_tree_of_git_cherry_pick(world):
    world.fork.commit({"b.txt": "the fork's\n"})
    files = {
        "logo.png": b"\x89PNG\r\n\x1a\n\0\xff",
        "dos.txt": "one\r\ntwo\r\n",
        "run.sh": ("100755", "#!/bin/sh\n"),
        "link": ("120000", "a.txt"),
        **{f"many/{n}": f"{n}\n" for n in range(301)},
    }
    pull = world.upstream.land(files)
    world.git("config", "core.autocrlf", "true")

    assert world.backport(pull)["tree"] == world.cherry_picked_tree(pull.merge_commit)


def test_neither_a_submodule_pin_nor_a_tests_leftovers_get_into_the_commit(make_world):
    world = make_world({"a.txt": lines(), "vendor": ("160000", "1" * 40)})
    world.fork.commit({"vendor": ("160000", "2" * 40)})
    world.settings(check("echo junk > junk.txt; echo junk >> a.txt; git add -A"))

    result = world.backport(world.clean_pull())

    assert result["tests"]["verdict"] == "passed"
    assert world.fork.git("diff", "--numstat", "main", result["branch"]) == "1\t1\ta.txt"


def test_an_lfs_file_is_refused_clearly(world):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 9\n"

    error = world.backport(world.upstream.land({"big.bin": pointer}), expect=1)["error"]

    assert (error["code"], "big.bin" in error["message"], world.fork.branches()) == ("lfs", True, ["main"])


def test_a_conflict_in_the_second_of_three_commits_is_not_published_as_complete(world):
    world.fork.commit({"a.txt": lines(l5="the fork's own")})
    steps = [({"one": "1\n"}, "First"), ({"a.txt": lines(l5="theirs")}, "Second"), ({"three": "3\n"}, "Third")]

    result = world.backport(world.upstream.land_series(steps, "rebase"), expect=3)

    assert [pick["outcome"] for pick in result["picks"]] == ["clean", "conflict", "blocked"]
    assert result["pull_request"]["draft"]
    assert "**blocked**" in world.fork.only_pull().body


def test_a_merge_driver_cannot_let_one_side_win(world):
    world.fork.commit({".gitattributes": "*.txt merge=ours\n"})
    world.git("config", "merge.ours.driver", "true")
    (world.clone / ".gitattributes").write_text("*.txt merge=ours\n")

    assert world.backport(world.conflicting_pull(), expect=3)["outcome"] == "conflict"
