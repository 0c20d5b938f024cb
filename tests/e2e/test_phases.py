"""Plan, resolve, test and publish, as separate processes in separate clones."""

import json
import shutil

import pytest

from tests.support.suite import endings, with_suite
from tests.support.world import check


class Workflow:
    def __init__(self, world, comment):
        self.world, self.work = world, world.folder / "work"
        self.plan = world.say(comment, command=f"event --json --phase plan --work {self.work}").json["outputs"]
        self.flags = f"--work {self.work} --plan-digest {self.plan['plan-digest']}"
        assert world.fork.branches() == ["main"]

    def run(self, phase, more="", **variables):
        folder = self.world.new_clone("runner", "--depth=1")
        ran = self.world.run(f"event --json --phase {phase} {self.flags} {more}", folder=folder, **variables)
        shutil.rmtree(folder)
        return ran

    def resolve(self):
        outputs = self.run("resolve", GITHUB_TOKEN=None).json["outputs"]
        self.flags += f" --resolutions-digest {outputs['resolutions-digest']}"

    def test(self):
        self.world.github.calls.clear()
        for job in self.plan["matrix"]:
            self.run("test", f"--job {job}", GITHUB_TOKEN=None)
        assert self.world.github.calls == []

    def edit(self, name, **fields):
        path = self.work / name
        path.write_text(json.dumps({**json.loads(path.read_text()), **fields}))


@pytest.fixture
def world(make_world):
    return with_suite(make_world, good="pass")


def test_each_pick_is_tested_apart_and_publishing_runs_no_check(world):
    world.new_files(1)
    world.upstream.land(endings(good="fail"))
    world.conflicting_pull()
    workflow = Workflow(world, "/backport 1 2 3")
    assert workflow.plan["matrix"] == [0, 1]
    workflow.test()
    runs = world.runs()

    results = workflow.run("publish").json["results"]

    assert [each["tests"]["verdict"] for each in results] == ["passed", "failed", "skipped"]
    assert [pull.draft for pull in world.fork.open_pulls()] == [False, True, True]
    assert world.runs() == runs
    (reply,) = world.replies()
    assert "/pull/503" in reply


def test_what_a_bisection_dropped_is_not_published(world):
    world.upstream.land(endings(good="fail"))
    world.new_files(1)
    workflow = Workflow(world, "/backport 1 2 --bundle")
    workflow.test()

    result = workflow.run("publish").result

    assert [pick["outcome"] for pick in result["picks"]] == ["failed", "clean"]


def test_the_test_job_cannot_change_what_is_published(world):
    world.new_files(1)
    workflow = Workflow(world, "/backport 1")
    workflow.test()

    workflow.edit("verdicts/0.json", tree="f" * 40)
    assert workflow.run("publish", expect=1).json["error"]["code"] == "tree-mismatch"
    workflow.edit("plan.json", settings={"on_conflict": "stop"})
    assert "digest" in workflow.run("publish", expect=2).err
    assert world.fork.branches() == ["main"]


def test_a_test_job_that_died_gives_a_draft_that_is_not_tested(world):
    world.new_files(1)

    result = Workflow(world, "/backport 1").run("publish").result

    assert (result["tests"]["verdict"], result["pull_request"]["draft"]) == ("not-tested", True)


def test_the_resolver_command_runs_once_in_its_own_job_before_the_tests(world):
    world.settings(f'resolver.command = "echo both > a.txt; echo >> {world.folder}/asked"', check("! grep '<<' a.txt"))
    world.conflicting_pull()
    workflow = Workflow(world, "/backport 1")
    assert workflow.plan["resolve"]
    workflow.resolve()
    workflow.test()

    result = workflow.run("publish").result

    assert (result["outcome"], result["tests"]["verdict"]) == ("resolved", "passed")
    assert world.fork.read(result["branch"], "a.txt") == "both\n"
    assert (world.folder / "asked").read_text() == "\n"
