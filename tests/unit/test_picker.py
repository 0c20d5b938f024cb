"""Merges in memory, against what git itself does."""

import pytest

from reactor.git.merge import with_conflict_style, with_named_sides
from reactor.git.repo import Repo
from reactor.pick.picker import Picker
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted
from tests.support.world import lines


@pytest.fixture
def hosted(tmp_path):
    """`main` is upstream and `fork` is the target."""
    hosted = Hosted(tmp_path, "project")
    hosted.commit({"a.txt": lines(), "ci/job.yml": lines(l1="job")})
    hosted.branch("fork")
    return hosted


def picker_of(hosted, **paths):
    return Picker(Repo(hosted.path), hosted.tip("fork"), Paths(**paths))


def test_a_true_merge_is_gits_own_tree(hosted):
    hosted.commit({"a.txt": lines(l1="fork")}, branch="fork")
    hosted.commit({"a.txt": lines(l9="one")})
    tip = hosted.commit({"new.txt": "new\n"})
    picker = picker_of(hosted)

    assert picker.merge_history(picker.repo.commit(tip)).tree == hosted.git("merge-tree", "fork", "main")


def test_a_true_merge_keeps_the_targets_excluded_files_even_where_they_conflict(hosted):
    hosted.commit({"ci/job.yml": "fork\n"}, branch="fork")
    tip = hosted.commit({"ci/job.yml": "upstream\n", "ci/new.yml": "new\n", "a.txt": lines(l9="one")})
    picker = picker_of(hosted, exclude=("ci/**",))

    merge = picker.merge_history(picker.repo.commit(tip))

    assert merge.conflicts == ()
    assert hosted.git("diff", "--name-only", "fork", merge.tree) == "a.txt"


def test_a_revert_undoes_the_pick_where_the_map_put_it(hosted):
    hosted.commit({"a.txt": None, "src/b.txt": lines(l1="fork")}, branch="fork")
    picker = picker_of(hosted, map={"a.txt": "src/b.txt"})
    commit = picker.repo.commit(hosted.commit({"a.txt": lines(l9="one")}))
    start = picker.repo.tree_of("fork")

    picked = picker.apply(start, commit).tree

    assert hosted.read(picked, "src/b.txt") == lines(l1="fork", l9="one")
    assert picker.apply(picked, picker.inverse(commit)).tree == start


@pytest.mark.parametrize("style", ["diff3", "zdiff3"])
def test_a_conflict_style_shows_the_base_and_leaves_other_files_alone(hosted, style):
    hosted.commit({"a.txt": lines(l5="fork")}, branch="fork")
    picker = picker_of(hosted)
    repo = picker.repo
    commit = repo.commit(hosted.commit({"a.txt": lines(l5="upstream"), "new.txt": "new\n"}))
    plain = with_named_sides(repo, picker.apply(repo.tree_of("fork"), commit))

    styled = with_conflict_style(repo, plain, style)

    shown = "<<<<<<< target\nfork\n||||||| base\nline 5\n=======\nupstream\n>>>>>>> upstream"
    assert hosted.read(styled.tree, "a.txt") == lines(l5=shown)
    assert hosted.git("diff", "--name-only", plain.tree, styled.tree) == "a.txt"
