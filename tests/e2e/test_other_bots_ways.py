"""Labels, hashes, push remotes and rulesets, as projects have them that come from another bot."""

import pytest

from tests.support.workflow import Workflow
from tests.support.world import FORK, check, lines


def labelled_conflict(world, label):
    world.fork.branch("3.8")
    world.fork.commit({"a.txt": lines(l5="the branch's own")}, branch="3.8")
    return world.fork.land({"a.txt": lines(l5="fixed")}, labels=[label], number=600)


@pytest.mark.parametrize("on_conflict", ["draft", "stop"])
def test_the_author_of_a_labelled_pr_is_told_once(world, on_conflict):
    world.settings(f'on_conflict = "{on_conflict}"', "[backport_labels]", r"'needs backport to (.+)' = '\1'")
    pull = labelled_conflict(world, "needs backport to 3.8")
    pull.author = "dana"

    world.run("poll")
    world.github.calls.clear()
    world.run("poll")

    (comment,) = world.fork.comments
    assert (comment["number"], world.github.writes()) == (600, [])
    assert "@dana" in comment["body"] and "conflict" in comment["body"] and "reactor resolve" in comment["body"]


def test_whoever_adds_the_label_is_told_also_in_phases_and_of_a_mistake(world):
    pull = labelled_conflict(world, "backport 3.8")
    Workflow(world).finish()
    pull.labels.append("backport 3.9")

    payload = {"pull_request": {"number": 600}, "label": {"name": "backport 3.9"}, "sender": {"login": "maintainer"}}
    world.event("pull_request", payload, expect=2)

    told, mistake = world.replies()
    assert "conflict" in told and "@maintainer" in mistake and "no branch 3.9" in mistake


def test_a_command_takes_hashes_and_its_answer_names_the_asker(world):
    sha = world.upstream.commit({"new": "x\n"}, "No PR")

    world.say(f"/backport {sha[:9]}")

    (reply,) = world.replies()
    assert world.fork.only_pull().head == f"reactor/main/{sha[:12]}" and "@maintainer" in reply


@pytest.mark.parametrize("labels", [r"'to (.+' = '\1'", r"'to (.+)' = '\2'", """'to (.+)' = "\\u0001" """])
def test_a_label_pattern_that_cannot_work_is_refused(world, labels):
    world.settings("[backport_labels]", labels)

    assert "line 2: `backport_labels." in world.run("status", 2).err


@pytest.mark.parametrize("by_default", [False, True])
def test_a_pr_from_ones_own_fork(world, by_default):
    own = world.github.create("dana/fork")
    own.copy_from(world.fork)
    world.git("remote", "add", "mine", f"{world.github.url}/dana/fork.git")
    world.git("config", "remote.pushDefault", "mine")
    world.fork.permissions["bot"] = "read"
    option = "" if by_default else "--push-remote mine"
    pull = world.clean_pull()

    first, again = world.backport(pull, options=option), world.backport(pull, options=option)

    assert (world.fork.branches(), own.tip(first["branch"])) == (["main"], first["commit"])
    assert (world.fork.only_pull().head_repository, again["pull_request"]["created"]) == ("dana/fork", False)
    assert world.states(option) == {1: "open"}


def test_the_default_push_remote_is_not_used_by_those_who_may_push(world):
    world.git("remote", "add", "mine", f"{world.github.url}/dana/fork.git")
    world.git("config", "remote.pushDefault", "mine")

    world.backport(world.clean_pull())

    assert world.fork.only_pull().head_repository == FORK
    assert "--push-remote" in world.run("backport --pr 1 --push-remote other", 2).err


def test_a_rule_against_deleting_is_a_remark_and_one_against_creating_an_error(world):
    world.backport(world.clean_pull())
    world.merge_ready()
    world.fork.refuse_pushes("Cannot delete this branch", f"[ $new = {'0' * 40} ]")

    said = world.run("poll").text
    assert "Cannot delete this branch" in said and "Deleted the branch" not in said

    world.fork.refuse_pushes("Cannot create ref due to creations being restricted.", "true")
    message = world.backport(*world.new_files(1), expect=1)["error"]["message"]
    assert "creations being restricted" in message and "bypass" in message and "network" not in message


def test_doctor_reads_the_rules(world):
    world.fork.rules = [("reactor/*", "non_fast_forward"), ("main", "required_signatures"), ("main", "merge_queue")]

    found = [each for each in world.run("doctor --json").json["findings"] if each["subject"] == "rules"]

    assert [each["level"] for each in found] == ["warning", "warning", "ok"]
    assert "force pushes" in found[0]["message"] and "REACTOR_SIGNING_KEY" in found[1]["remedy"]


@pytest.mark.parametrize("keeps_auto_merge", [False, True])
def test_a_pr_joins_the_merge_queue_and_is_left_there(world, keeps_auto_merge):
    world.settings('pull_request.auto_merge = "squash"', check("true"))
    world.fork.merge_queue = []
    pushed = world.backport(pull := world.clean_pull())
    assert world.fork.merge_queue == [pushed["pull_request"]["number"]]
    world.fork.only_pull().auto_merge = "squash" if keeps_auto_merge else None
    world.fork.commit({"elsewhere": "x\n"})
    world.github.calls.clear()

    world.run("poll")
    again = world.backport(pull)

    assert (world.github.writes(), world.fork.tip(pushed["branch"])) == ([], pushed["commit"])
    assert "merge queue" in again["warnings"][0]
