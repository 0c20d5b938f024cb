"""Whole commit messages and PRs. After a change of wording, read the diff of `pytest --snapshot-update`."""

import itertools
import re

import pytest

from tests.support import hosted
from tests.support.suite import endings, with_suite
from tests.support.world import lines


@pytest.fixture
def world(make_world, monkeypatch):
    monkeypatch.setattr(hosted, "clock", itertools.count(1_750_000_000, 3600))
    world = with_suite(make_world, good="pass", known="fail")
    world.environment["GIT_COMMITTER_DATE"] = world.environment["GIT_AUTHOR_DATE"] = "1800000000 +0000"
    return world


def published(world):
    """The PR and its commits. Seals and digests cover the server's port, so they are masked with it."""
    pull = world.fork.only_pull()
    commits = world.fork.git("log", "--reverse", "--first-parent", "--format=--- %an%n%B", f"main..{pull.head}")
    text = f"{pull.head} draft={pull.draft}\n{pull.title}\n\n{pull.body}\n{commits}"
    text = re.sub(r'(Reactor-Seal: |"(?:digest|prose|state)": "|"prose_length": )\w+', r"\1*", text)
    text = re.sub(r"/commit/\w{40}", "/commit/*", text)
    return text.replace(world.github.url, "https://forge.example.org")


def test_a_clean_pick(world, snapshot):
    body = "## Why\nFixes #7, says @someone. [skip ci]\n\nCo-authored-by: Second Author <second@example.org>"
    world.backport(world.upstream.land({"f": "x\n"}, "Add f", body), options="--note 'For the release.'")

    assert published(world) == snapshot


def test_a_red_pick(world, snapshot):
    world.backport(world.upstream.land(endings(good="fail")), expect=4)

    assert published(world) == snapshot


def test_a_conflict_that_needs_another_pr(world, snapshot):
    world.upstream.land({"f": "one\n"})

    world.backport(world.upstream.land({"f": "two\n"}, "Change f"), expect=3)

    assert published(world) == snapshot


def test_a_catch_up_with_every_outcome(world, snapshot):
    world.upstream.land({"n": lines(9)}, "Add n")
    world.upstream.git("push", "-q", world.fork.path, "main")
    world.fork.commit({"n": lines(9, l4="ours"), "a.txt": "ours\n", "had": "x\n"})
    world.upstream.land({"n": lines(9, l5="theirs")}, "Touch the next line")
    world.upstream.land({"a.txt": "theirs\n"}, "Change a")
    world.upstream.land({"a.txt": "theirs again\n"}, "Change a again")
    world.upstream.land({"had": "x\n"}, "Add what the fork has")
    world.upstream.land(endings(good="fail"), "Break a test")
    world.new_files(1)

    world.run("cherrypick -n 9", expect=4)

    assert published(world) == snapshot


def test_a_merge_with_a_revert(world, snapshot):
    world.fork.commit({"a.txt": "ours\n"})
    world.new_files(2)
    world.upstream.land({"a.txt": "theirs\n"}, "Change a")

    world.run("merge --revert 1", expect=3)

    assert published(world) == snapshot


def test_a_decision(world, snapshot):
    world.new_files(1)

    world.run("defer --pr 1 --reason 'It waits for the LLVM bump.'")

    assert published(world) == snapshot
