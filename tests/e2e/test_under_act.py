"""Whole workflows, run by act. `.ci/under-act` starts these tests; `make test` skips them."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.support import model_server
from tests.support.github_server import Fault
from tests.support.hosted import git
from tests.support.world import FORK, check

ROOT = Path(__file__).parents[2]
WORKFLOW, SETTINGS = ".github/workflows/reactor.yml", ".reactor/config.toml"
PASSING = check("""echo '<testsuite><testcase name="a"/></testsuite>' > $REACTOR_JUNIT""")
CI = "name: CI\non: pull_request\njobs: {build: {runs-on: ubuntu-latest, steps: [run: make]}}\n"

pytestmark = pytest.mark.skipif("ACT_CHECKOUT" not in os.environ, reason="run .ci/under-act")


class Actions:
    """Runs the fork's workflow. The test server also hosts this tree, as example/reactor@v1."""

    def __init__(self, world):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "act must not reach a network"
        self.world, self.copy = world, world.folder / "reactor"
        for name in ("reactor", "templates", "action", ".github"):
            shutil.copytree(ROOT / name, self.copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "action.yml", self.copy)
        # actions/checkout asks this, and does without an answer.
        world.github.faults.append(Fault("GET .*/hash-algorithm", 404, times=1000))
        hosted = world.github.create("example/reactor")
        for command in ("init -q", "add .", "commit -qm Release", "tag v1", f"push -q {hosted.path} v1 HEAD:main"):
            git(self.copy, *command.split())

    def install(self, *settings, workflow=None):
        """Runs `init`, and pushes what it wrote with these lines added to the settings."""
        self.world.run("init --action example/reactor@v1")
        workflow = workflow or (self.world.clone / WORKFLOW).read_text()
        offline = f"    with:\n      wheels: {os.environ['ACT_WHEELS']}\n      python: {os.environ['JOB_PYTHON']}\n"
        self.workflow = self.world.folder / "workflow.yml"
        self.workflow.write_text(workflow.replace("    with:\n", offline))
        written = (self.world.clone / SETTINGS).read_text()
        self.world.fork.commit({WORKFLOW: workflow, SETTINGS: written + "\n".join(settings)})
        shutil.rmtree(self.world.clone / ".reactor")

    def run(self, event, payload=None, **secrets):
        """The names of the jobs that ran, all of which succeeded."""
        world = self.world
        artifacts = world.folder / "artifacts"
        shutil.rmtree(artifacts, ignore_errors=True)
        repository = {"full_name": FORK, "default_branch": "main"}
        (world.folder / "event.json").write_text(json.dumps({"repository": repository, **(payload or {})}))
        variables = world.github.environment() | {"GITHUB_REPOSITORY": FORK, "ARTIFACTS": artifacts}
        secrets["GITHUB_TOKEN"] = variables.pop("GITHUB_TOKEN")
        command = [
            *("act", event, "--no-cache-server", "--no-skip-checkout", "--json"),
            "--platform=ubuntu-latest=-self-hosted",
            f"--workflows={self.workflow}",
            f"--eventpath={world.folder / 'event.json'}",
            f"--action-cache-path={world.folder / 'act'}",
            *(f"--local-repository={name}={folder}" for name, folder in self._repositories().items()),
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--secret={name}={value}" for name, value in secrets.items()),
        ]
        environment = os.environ | {"ACT_DISABLE_VERSION_CHECK": "1"}
        done = subprocess.run(command, cwd=world.clone, env=environment, capture_output=True, text=True)
        log = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        print(*(f"[{line.get('jobID')}] {line['msg'].rstrip()}" for line in log), done.stderr, sep="\n")
        ended = {line["jobID"]: line["jobResult"] for line in log if line.get("jobResult") not in (None, "skipped")}
        assert done.returncode == 0 and set(ended.values()) <= {"success"}
        return [job for job in ended if job != "reactor"]

    def _repositories(self):
        folders = {"example/reactor@v1": self.copy}
        for name, commit in re.findall(r"uses: actions/([\w-]+)@(\w+)", (ROOT / WORKFLOW).read_text()):
            is_real = name == "checkout"
            folders[f"actions/{name}@{commit}"] = (
                os.environ["ACT_CHECKOUT"] if is_real else ROOT / "tests/support/act" / name
            )
        return folders


@pytest.fixture
def actions(world):
    return Actions(world)


@pytest.mark.parametrize("workflow", [None, "workflow-1.yml"], ids=["current", "released"])
def test_a_schedule_and_a_slash_command(world, actions, workflow):
    old = world.clean_pull()
    actions.install(PASSING, workflow=workflow and (ROOT / "tests/stored" / workflow).read_text())
    world.new_files(1)

    assert actions.run("schedule") == ["plan", "test", "publish"]
    assert actions.run("issue_comment", world.comment_payload(f"/backport {old.number}")) == ["plan", "test", "publish"]

    pulls = world.fork.open_pulls()
    assert [(pull.head, pull.draft) for pull in pulls] == [("reactor/main/pr-2", False), ("reactor/main/pr-1", False)]
    assert [world.fork.statuses[world.fork.tip(pull.head)] for pull in pulls] == ["success", "success"]
    assert f"/pull/{pulls[1].number}" in world.replies()[0]
    assert actions.run("issue_comment", world.comment_payload("Thanks!")) == []


def test_the_forks_ci_wakes_reactor(world, actions):
    world.fork.commit({".github/workflows/ci.yml": CI})
    actions.install()
    world.new_files(1)
    actions.run("workflow_dispatch", {"inputs": {"pr": "1"}})
    pull = world.fork.only_pull()
    assert pull.draft
    world.fork.add_check_run(world.fork.tip(pull.head), "build", "success")

    def ended_in(repository):
        run = {"name": "CI", "head_branch": pull.head, "head_repository": {"full_name": repository}}
        return {"action": "completed", "workflow_run": run}

    assert actions.run("workflow_run", ended_in("stranger/fork")) == []
    actions.run("workflow_run", ended_in(FORK))

    assert not pull.draft


def test_a_label_that_is_added_after_the_merge(world, actions):
    actions.install()
    world.fork.branch("release")
    pull = world.fork.land({"own.txt": "1\n"}, labels=["backport release"])

    def labeled(name):
        head = {"ref": pull.head, "repo": {"full_name": FORK}}
        facts = {"number": pull.number, "merged": True, "labels": [{"name": "backport release"}], "head": head}
        return {"action": "labeled", "label": {"name": name}, "pull_request": {**facts, "base": {"ref": "main"}}}

    assert actions.run("pull_request", labeled("bug")) == []
    actions.run("pull_request", labeled("backport release"))

    assert world.fork.only_pull().base == "release"


def test_a_conflict_goes_through_the_command_the_model_and_fixups(world, actions, request):
    server = model_server.ModelServer()
    request.addfinalizer(server.close)
    server.will(model_server.call("write_file", path="a.txt", text="both\n"), model_server.finish())
    environments = world.folder / "environments"
    actions.install(
        PASSING,
        f'[resolver]\nmodel = "anthropic:scripted"\nbase_url = "{server.url}"\ncommand = "env >> {environments}"',
        f'[[fixups]]\nname = "sign"\nrun = "env >> {environments}; echo fixed up >> a.txt"',
    )
    world.conflicting_pull()

    jobs = actions.run("issue_comment", world.comment_payload("/backport 1"), REACTOR_MODEL_KEY=model_server.KEY)

    assert jobs == ["plan", "resolve", "model", "fixups", "test", "publish"]
    assert world.fork.read(world.fork.only_pull().head, "a.txt") == "both\nfixed up\n"
    assert model_server.KEY not in environments.read_text()
