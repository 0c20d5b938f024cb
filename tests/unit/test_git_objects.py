"""Our reading and editing of trees, against git's own commands."""

import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reactor.errors import UsageError
from reactor.git.repo import EMPTY_TREE, Repo, check_branch_name
from reactor.git.runner import GitError
from reactor.model import Blob
from tests.support.hosted import Hosted, git

# "a.b" and "a0" sort on either side of the folder "a".
paths = st.lists(st.sampled_from(["a", "a.b", "a0", "é\n\udcff"]), min_size=1, max_size=3).map("/".join)
blobs = st.builds(Blob, st.sampled_from(["100644", "100755", "120000"]), st.sampled_from(["1" * 40, "2" * 40]))


def without_nesting(edits):
    return {path: blob for path, blob in edits.items() if not any(other.startswith(f"{path}/") for other in edits)}


edits = st.dictionaries(paths, st.none() | blobs, max_size=6).map(without_nesting)


@pytest.fixture
def repo(tmp_path):
    return Repo(Hosted(tmp_path, "project").path)


def edited_in_an_index(repo, tree, edits):
    files = repo.files(tree) | edits
    for new in (path for path, blob in edits.items() if blob):
        files = {
            path: blob for path, blob in files.items() if not (path.startswith(f"{new}/") or new.startswith(f"{path}/"))
        }
    rows = [f"{blob.mode} {blob.oid}\t{path}\0" for path, blob in files.items() if blob]
    git(repo.git_dir, "read-tree", "--empty")
    git(repo.git_dir, "update-index", "-z", "--replace", "--index-info", stdin=os.fsencode("".join(rows)))
    return git(repo.git_dir, "write-tree", "--missing-ok")


@settings(max_examples=40)
@given(first=edits, second=edits)
def test_edits_and_changes_are_those_of_git(repo, first, second):
    old = repo.edit_tree(EMPTY_TREE, first)

    new = repo.edit_tree(old, second)

    assert new == edited_in_an_index(repo, old, second)
    changed = git(repo.git_dir, "diff-tree", "-r", "-z", "--name-only", old, new).split("\0")[:-1]
    before, after = repo.files(old), repo.files(new)
    assert [(c.path, c.old, c.new) for c in repo.changes(old, new)] == [
        (p, before.get(p), after.get(p)) for p in changed
    ]
    assert repo.files(new, "a") == {path: blob for path, blob in after.items() if path.split("/")[0] == "a"}


def test_a_path_with_a_line_break_can_be_read(repo):
    tree = repo.edit_tree(EMPTY_TREE, {"two\nlines": Blob("100644", repo.write_blob(b"text"))})

    assert (repo.read(f"{tree}:two\nlines"), repo.read(f"{tree}:two")) == (b"text", None)


def test_a_missing_file_fails_one_question_and_not_the_next(repo):
    one, two = (Blob("100644", repo.write_blob(text)) for text in (b"a\nb\n", b"a\nc\nd\n"))

    with pytest.raises(GitError, match="1" * 40):
        repo.differ.hunks(one, Blob("100644", "1" * 40))

    assert repo.differ.hunks(one, two) == [((1, 2), (1, 3))]


@pytest.mark.parametrize("name", ["main", "release/3.8.x", "a.lockout", "größe", "fix#1"])
def test_branch_names(name):
    assert check_branch_name(name) == name


@pytest.mark.parametrize(
    "name", ["", "HEAD", "@", "-x", "a..b", "a.lock", "a.lock/b", "a/", "a b", "@{-1}", "a\0", "a\n"]
)
def test_what_is_no_branch_name(name):
    with pytest.raises(UsageError):
        check_branch_name(name)


def test_a_bare_clone_with_accents_opens_in_an_ascii_locale_and_under_a_strict_git(tmp_path):
    hosted = Hosted(tmp_path, "dépôt")
    hosted.commit({"é.txt": "one\n"})
    program = r"""
from pathlib import Path
from reactor.git.repo import Repo
repo = Repo(Path("."))
made = repo.git("commit-tree", "-m", "\xe9", repo.tree_of("main"), environment={"GIT_AUTHOR_NAME": "Ren\xe9e"})
assert (repo.commit(made).author_name, repo.commit(made).subject) == ("Ren\xe9e", "\xe9")
assert repo.shas("main", paths=["\xe9.txt"]) and repo.git_dir.is_dir()
"""
    (tmp_path / "strict").write_text("[safe]\nbareRepository = explicit\n")
    variables = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    variables["GIT_CONFIG_GLOBAL"] = str(tmp_path / "strict")

    subprocess.run([sys.executable, "-c", program], cwd=hosted.path, env=os.environ | variables, check=True)
