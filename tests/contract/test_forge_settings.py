"""Upstream's settings and templates are never read, whatever is checked out."""

import pytest

from reactor.workspace import Workspace, WorkspaceOptions
from tests.support.hosted import git

PATH = ".reactor/config.toml"


def prefix(whose):
    return f'message.prefix = "{whose}"\n'


def settings_in(folder):
    workspace = Workspace(WorkspaceOptions(repo=str(folder)), lambda text: None)
    assert not workspace.templates.replacements
    return workspace.settings.message.prefix


@pytest.fixture
def upstreams(world):
    """An upstream commit that brings settings and a template, fetched into the clone."""
    sha = world.upstream.commit({PATH: prefix("upstream's"), ".reactor/templates/help.md.j2": "upstream's"})
    world.git("remote", "add", "upstream", world.upstream.path)
    world.git("fetch", "-q", "upstream")
    return sha


def test_in_a_worktree_of_reactors_the_clones_own_settings_are_read(world, upstreams):
    world.settings(prefix("mine"))
    folder = world.clone / ".git/reactor/resolve/main-pr-1"
    world.git("worktree", "add", "-q", "--detach", folder)
    git(folder, "checkout", "-q", upstreams, "--", ".reactor")

    assert settings_in(folder) == "mine"


@pytest.mark.parametrize(
    "commands",
    [
        ["switch -c review", "cherry-pick -x {sha}", "commit --allow-empty -m More"],
        ["switch --detach", "cherry-pick {sha}", "commit --amend -m Pick -m {seal}"],
        ["switch -c reactor/main/pr-1", "cherry-pick {sha}"],
        ["merge --no-ff --no-commit {sha}"],
        ["merge --no-ff {sha} -m Merge -m {seal}", "remote remove upstream"],
        ["switch --detach upstream/main"],
    ],
    ids=["a renamed branch", "detached", "Reactor's branch", "a merge under way", "Reactor's merge", "upstream"],
)
def test_a_checkout_of_upstreams_work_gives_no_settings(world, upstreams, commands):
    world.git("-c", "user.name=Another", "commit", "--allow-empty", "-m", "Local work")
    for command in commands:
        world.git(*(word.format(sha=upstreams, seal="Reactor-Seal: 0123456789ab") for word in command.split()))

    assert (world.clone / PATH).read_text() == prefix("upstream's")
    assert settings_in(world.clone) == ""


def test_a_shallow_checkout_of_a_test_merge_gives_no_settings(world):
    world.fork.branch("reactor/main/pr-1")
    pick = world.fork.commit({PATH: prefix("upstream's")}, branch="reactor/main/pr-1")
    world.fork.branch("test-merge")
    world.fork.commit({PATH: prefix("upstream's")}, "Merge", branch="test-merge", merging=pick)
    clone = world.new_clone("ci", "--depth=1", "--branch=test-merge")
    git(clone, "switch", "-q", "--detach")

    assert settings_in(clone) == ""


def test_settings_that_a_person_committed_beside_a_pick_are_read(world):
    world.git("switch", "-c", "release")
    world.settings(prefix("mine"))
    world.git("add", PATH)
    world.git("commit", "-m", "Reactor settings")
    world.git("commit", "--allow-empty", "-m", "A pick", "-m", "Reactor-Seal: 0123456789ab")

    assert settings_in(world.clone) == "mine"
