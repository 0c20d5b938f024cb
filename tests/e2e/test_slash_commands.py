"""From a comment to a PR."""

import pytest

from tests.support.github_server import Fault
from tests.support.world import UPSTREAM, lines


def heads(world):
    return sorted(pull.head for pull in world.fork.open_pulls())


def test_a_command_gets_a_reaction_a_pr_and_one_comment(world):
    world.clean_pull()
    payload = world.comment_payload("/reactor backport 1")

    world.event("issue_comment", payload)

    assert "/permission" in world.github.calls[0] and "/reactions" in world.github.calls[1]
    assert world.fork.reactions == [(payload["comment"]["id"], "eyes")]
    world.event("issue_comment", payload)
    (reply,) = world.replies()
    assert f"/pull/{world.fork.only_pull().number}" in reply


@pytest.mark.parametrize(
    "body",
    [
        "/BACKPORT 1 2\r\n",
        "/backport: 1, #2",
        f"/Reactor Backport https://github.com/{UPSTREAM}/pull/1,2\r\nThanks, 3 can wait.",
    ],
)
def test_every_argument_is_used(world, body):
    world.new_files(3)

    world.say(body)

    assert heads(world) == ["reactor/main/pr-1", "reactor/main/pr-2"]


@pytest.mark.parametrize(
    "body", ["/backport 1 please", "/backport 1 to", "/reactor bakport 1", "/reactor defer 1", "/reactor help"]
)
def test_otherwise_the_usage_is_the_answer(world, body):
    world.new_files(1)

    world.say(body)

    assert "Usage" in world.replies()[0] and heads(world) == []


def test_what_only_looks_like_a_command_is_ignored(world):
    world.new_files(1)
    world.say("/reactor help")
    own_reply = world.replies()[0] + "\n\n/backport 1"
    world.github.calls.clear()

    bodies = [
        "> /backport 1",
        "```\n/backport 1\n```",
        "`x\n/backport 1`",
        "    /backport 1",
        "Try /backport 1",
        own_reply,
    ]
    for body in bodies:
        world.say(body)
    world.say("/backport 1", action="edited")

    assert world.github.calls == []


@pytest.mark.parametrize(
    ("author", "said"), [("stranger", "has `read`"), ("triager", "has `read`"), ("maintainer", "could not be checked")]
)
def test_without_write_permission_it_is_refused(world, author, said):
    world.new_files(1)
    world.fork.permissions["triager"] = "read"
    world.github.faults.append(Fault("maintainer/permission", 404))

    world.say("/backport 1", author=author)

    assert said in world.replies()[0] and heads(world) == []


def test_targets_and_options(world):
    world.fork.branch("release")
    world.clean_pull()
    world.upstream.land({"a.txt": lines(l5="fixed again")})

    world.say("/backport 2 to main release --with-deps")

    assert [head.split("-")[0] for head in heads(world)] == ["reactor/main/bundle", "reactor/release/bundle"]


def test_a_conflict_and_an_unknown_pr_are_answered_and_exit_0(world):
    world.conflicting_pull()

    world.say("/backport 1\n/backport 77")

    (reply,) = world.replies()
    assert "reactor resolve --pr 1" in reply and "#77 was not found" in reply


def test_backporting_a_merged_pr_of_the_fork_itself(world):
    world.fork.branch("release/3.8.x")
    pull = world.fork.land({"a.txt": lines(l5="ours")})

    world.say("/backport to release/3.8.x", on=pull.number)

    assert world.fork.read(f"reactor/release/3.8.x/pr-{pull.number}", "a.txt") == lines(l5="ours")


def test_on_an_open_pr_it_is_remembered_as_a_label_until_the_push(world):
    world.settings('pull_request.copy_labels = ["*"]')
    world.fork.branch("release")
    before, pulls = world.fork.tip(), []
    for name in ("one", "two"):
        world.fork.branch(name)
        world.fork.commit({name: "x\n"}, name, name)
        pulls.append(world.fork.add_pull(name, name, labels=["bug"]))
        world.say("/backport to release", on=pulls[-1].number)
    assert (pulls[0].labels, heads(world)) == (["bug", "backport release"], ["one", "two"])
    for pull in pulls:
        world.fork.merge(pull)

    world.event("push", {"ref": "refs/heads/main", "before": before, "after": world.fork.tip()})

    assert heads(world) == ["reactor/release/pr-501", "reactor/release/pr-502"]
    assert [pull.labels for pull in world.fork.open_pulls()] == [["bug"], ["bug"]]


def test_retry_picks_again_on_the_targets_tip(world):
    world.backport(world.conflicting_pull(), expect=3)
    world.fork.commit({"a.txt": lines()})

    world.say("/reactor retry", on=501)

    opened = world.fork.only_pull()
    assert (opened.draft, world.fork.git("rev-parse", f"{opened.head}^")) == (False, world.fork.tip())
    world.say("/reactor retry")
    assert "works on a pull request" in world.replies()[1]


def test_decisions_and_status(world):
    world.new_files(2)
    world.say("/reactor defer 1 Needs the LLVM bump, sadly\n/reactor wont-port 2 CI only")
    world.merge_ready()

    world.say("/reactor status 1\n/reactor status")

    assert "| deferred | decision" in world.replies()[1] and "Needs the LLVM bump, sadly" in world.replies()[1]
    assert "1 deferred, 1 wont-port" in world.replies()[1]


def test_a_decision_is_taken_back_by_a_comment_and_a_back_out_is_not(world):
    world.clean_pull()
    world.say("/reactor defer 1 It can wait.")
    world.merge_ready()
    assert world.states() == {1: "deferred"}

    world.say("/reactor backout 1 --undo")
    assert world.fork.open_pulls() == []
    world.say("/reactor defer 1 --undo")
    world.merge_ready()

    assert world.states() == {1: "pending"}
