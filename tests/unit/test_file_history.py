"""Our blame and our search's shortcuts, against git's own answers."""

import random

import pytest

from reactor.git.file_history import FileHistory
from reactor.git.history import last_writers
from reactor.pick.prerequisites import PrerequisiteSearch
from tests.support.picking import Pair
from tests.support.world import lines


def test_blame_is_gits_across_edits_renames_and_a_side_branch(tmp_path):
    chance, text, path, changes = random.Random(0), lines(40).splitlines(keepends=True), "a.txt", []
    pair = Pair(tmp_path, {path: "".join(text)})
    for step in range(14):
        at = chance.randrange(len(text))
        text[at : at + chance.randrange(3)] = [f"step {step}.{n}\n" for n in range(chance.randrange(4))]
        old, path = path, f"{step}.txt" if step % 5 == 4 else path
        changes.append(({old: None, path: "".join(text)}, f"Step {step}"))
    tip = pair.hosted.commits(changes)
    pair.hosted.branch("side", "main~2")
    side = pair.hosted.commit({path: "side\n" + pair.hosted.read("side", path)}, branch="side")
    bound = pair.hosted.tip("fork")
    history = FileHistory(pair.repo, bound)

    for revision in (side, tip):
        for span in ((0, 1), (3, 12), (12, 22), (0, 30)):
            expected = last_writers(pair.repo, [revision, f"^{bound}"], path, [span])
            assert history.blame(revision, path, [span]).writers == expected
    assert len(expected) > 4


@pytest.fixture
def chain(tmp_path):
    """#3 needs #2, which needs #1."""
    pair = Pair(tmp_path, {"a.txt": lines()})
    for number in range(3):
        pair.upstream({"a.txt": lines(l5=f"version {number}", l20="upstream's")})
    return pair


def search(pair, most=40, **options):
    *missing, goal = pair.commits
    searching = PrerequisiteSearch(pair.picker(), missing, most, **options)
    found = searching.find(pair.repo.tree_of("fork"), [goal])
    return found and [commit.pr for commit in found], searching.hit_the_bound


def test_the_bound_is_hit_only_by_a_longer_chain(chain):
    assert (search(chain, most=2), search(chain, most=1)) == (([1, 2], False), (None, True))


def test_a_prerequisite_that_conflicts_counts_only_if_it_is_assumed_resolved(chain):
    chain.fork({"a.txt": lines(l20="the fork's")})

    assert search(chain) == (None, False)
    assert search(chain, assume_resolved={chain.commits[0].sha}) == ([1, 2], False)


def test_nothing_is_found_for_a_goal_that_also_meets_the_forks_own_work(chain):
    chain.fork({"a.txt": lines(l12="the fork's")})
    chain.upstream({"a.txt": lines(l5="last", l12="upstream's", l20="upstream's")})

    assert search(chain, assume_resolved={commit.sha for commit in chain.commits[:-1]}) == (None, False)


def test_a_file_that_git_merges_by_union_needs_nothing(chain):
    chain.fork({".gitattributes": "a.txt merge=union\n", "a.txt": lines(l5="the fork's")})

    assert search(chain) == ([], False)
