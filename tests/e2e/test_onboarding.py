"""init, doctor and demo."""

import tomllib
from pathlib import Path

import yaml

from tests.support.world import check, needs_a_sandbox

WORKFLOW, SETTINGS = ".github/workflows/reactor.yml", ".reactor/config.toml"
RELEASED_WORKFLOW = (Path(__file__).parents[1] / "stored/workflow-1.yml").read_text()
CI = """
name: C++ 🔧
on: pull_request
jobs:
  build:
    if: github.event.pull_request.draft == false
    strategy: {matrix: {os: [linux, mac]}}
"""


def findings(world, expect=0, **variables):
    found = world.run("doctor --json", expect, **variables).json["findings"]
    assert all(each["remedy"] for each in found if each["level"] != "ok")
    messages = {}
    for each in found:
        if each["level"] != "ok":
            messages[each["subject"]] = f"{messages.get(each['subject'], '')}{each['message']}\n"
    return messages


def written(world):
    """The settings, and the workflow."""
    settings, workflow = ((world.clone / path).read_text() for path in (SETTINGS, WORKFLOW))
    return tomllib.loads(settings), yaml.load(workflow, yaml.BaseLoader)


def test_after_init_the_schedule_takes_only_what_is_new(world):
    world.new_files(1)

    ran = world.run("init --action example/reactor@v1")

    assert "create and approve pull requests" in ran.out
    workflow = (world.clone / ".github/workflows/reactor.yml").read_text()
    assert "uses: example/reactor/.github/workflows/reactor.yml@v1" in workflow
    world.new_files(1)
    assert world.event("schedule").result["picks"][0]["pr"] == 2


def test_init_overwrites_nothing_and_invents_no_name(world):
    world.settings("# Mine.")

    document = world.run("init --json").json

    assert (document["written"], (world.clone / ".reactor/config.toml").read_text()) == ([], "# Mine.\n")
    assert "--action" in document["warnings"][0]
    assert "OWNER/REPO@REF" in world.run("init --action reactor", expect=2).err


def test_init_names_the_wheel_that_matches_and_the_llvm_pin(make_world):
    world = make_world({"python/triton/__init__.py": "__version__ = '3.7.4+fb'\n", "cmake/llvm-hash.txt": "1\n"})
    world.upstream.land({"cmake/llvm-hash.txt": None, "cmake/llvm-info.json": "{}\n"})
    world.fork.git("tag", "v3.7.4")

    world.run("init --action example/reactor@v1")

    settings, _ = written(world)
    assert settings["tests"]["install"][0] == "fbtriton==3.7.4"
    assert settings["paths"]["barrier"] == ["cmake/llvm-info.json", "cmake/llvm-hash.txt"]


def test_init_makes_the_forks_ci_the_judge_and_doctor_agrees(world):
    world.fork.commit({".github/workflows/ci.yml": "\ufeff" + CI.replace("\n", "\r\n"), ".github/workflows/x.yml": "["})

    (warning,) = world.run("init --action example/reactor@v1 --json").json["warnings"]

    settings, workflow = written(world)
    assert "x.yml" in warning
    assert settings["tests"] == {"ci": ["build (*)"], "ci_draft": False}
    assert workflow["on"]["workflow_run"]["workflows"] == ["C\\+\\+ 🔧"]
    assert "status" not in workflow["on"]
    assert workflow["jobs"]["reactor"]["permissions"]["checks"] == "read"
    assert "/reactor.yml@" in workflow["jobs"]["reactor"]["uses"]
    world.fork.commit({WORKFLOW: (world.clone / WORKFLOW).read_text()})
    assert findings(world) == {}


def test_the_workflow_follows_settings_that_exist(world):
    world.fork.commit({".github/workflows/ci.yml": CI})
    world.settings('tests.ci = ["buildkite/*"]')

    world.run("init --action example/reactor@v1")

    triggers = set(written(world)[1]["on"])
    assert {"status", "check_suite"} <= triggers and "workflow_run" not in triggers


def test_init_warns_of_a_workflow_that_cannot_work(world):
    ran = world.run(f"init --json --action example/reactor@6d14c94 --upstream {world.upstream.path}")

    short_hash, local_path = ran.json["warnings"]
    assert "short hash" in short_hash and "local path" in local_path


def test_on_gitea_the_bot_is_poll(world):
    world.fork.commit({".gitea/workflows/ci.yml": "on: pull_request\njobs: {build: {}}"})

    ran = world.run("init --json --forge gitea --action example/reactor@v1")

    settings = tomllib.loads((world.clone / SETTINGS).read_text())
    assert ran.json["written"] == [SETTINGS] and "reactor poll" in ran.err
    assert (settings["forge"], settings["tests"]["ci"]) == ("gitea", ["*/ build (pull_request)"])
    assert "paths" not in settings


@needs_a_sandbox
def test_doctor_finds_nothing_in_a_good_set_up_and_changes_nothing(world):
    world.fork.commit({".github/workflows/reactor.yml": "name: Reactor\n"})
    world.settings(check("sh test.sh $REACTOR_JUNIT", runs_to_end=True))

    assert findings(world, REACTOR_SANDBOX=None) == {}
    assert (world.fork.branches(), world.github.writes()) == (["main"], [])


def test_doctor_gives_a_remedy_for_each_finding(world):
    assert set(findings(world)) == {"gate", "workflow"}
    assert "no token" in findings(world, 1, GITHUB_TOKEN=None)["token"]
    world.fork.permissions["bot"] = "read"
    world.fork.commit({".reactor/templates/commit.txt.j2": "{% if"})
    world.settings('upstream = "no/such"')
    assert {"token", "remotes", "templates"} <= set(findings(world, 1))
    world.settings("upstrem = 1")
    assert "line 1" in findings(world, 2)["settings"]


def test_doctor_compares_tests_ci_with_the_forks_jobs_and_checks(world):
    tip = world.fork.commit({".github/workflows/ci.yml": CI})
    world.fork.add_check_run(tip, "outside", "success")
    world.settings('tests.ci = ["build (linux)", "outs*", "build (windows)"]')

    found = findings(world)

    unmatched, drafts = found["ci"].splitlines()
    assert "build (windows)" in unmatched and "skips drafts" in drafts
    assert "gate" not in found


def test_doctor_names_what_an_old_workflow_lacks(world):
    bumped = RELEASED_WORKFLOW.replace("reactor.yml@v1", "reactor.yml@v0.0.1")
    world.fork.commit({".github/workflows/ci.yml": CI, WORKFLOW: bumped})
    world.fork.workflow_states["reactor.yml"] = "disabled_inactivity"
    world.settings('tests.ci = ["build*"]', 'resolver.model = "anthropic:any"')

    found = findings(world, 1, ANTHROPIC_API_KEY=None)

    assert "ANTHROPIC_API_KEY" in found["model"]
    for lack in ("switched off", "version 1", "code of v1", "@v0.0.1, which is older", "checks", "model-key", "wakes"):
        assert lack in found["workflow"]


def test_doctor_gives_the_upgrade_step_for_a_caller_of_the_workflow_that_is_gone(world):
    caller = RELEASED_WORKFLOW.replace("reactor.yml@", "reactor-ci.yml@").replace("issues: write", "issues: read")
    world.fork.commit({WORKFLOW: caller})

    found = world.run("doctor --json").json["findings"]

    assert any("change reactor-ci.yml to reactor.yml" in (each["remedy"] or "") for each in found)
    assert any(each["message"].endswith("does not give Reactor `issues: write`.") for each in found)


def test_doctor_finds_the_repositorys_options_that_are_in_the_way(world):
    world.fork.permissions["bot"] = "admin"
    world.fork.actions_may_create_pulls = world.fork.allows_auto_merge = world.fork.allows_drafts = False
    world.fork.is_private = True
    world.fork.merge_methods = {"rebase"}
    world.settings('pull_request.auto_merge = "squash"')

    found = findings(world)["repository"]

    for option in ("may not create pull requests", "no draft", "Auto-merge is off", '"squash"'):
        assert option in found
    assert "merge commits" not in found


def test_doctor_wants_merge_commits_where_the_fork_merges_upstream(world):
    world.fork.merge_methods = {"squash"}
    world.settings('watch.mode = "merge"')
    assert "merge commits" in findings(world)["repository"]

    world.settings("")
    world.fork.commit({"own.txt": "1\n"})
    assert "repository" not in findings(world)
    merged = world.clean_pull().merge_commit
    world.upstream.git("push", "-q", world.fork.path, "main:refs/heads/upstream")
    world.fork.commit({"own.txt": "2\n"}, "Merge upstream", merging=merged)
    assert "merge commits" in findings(world)["repository"]


def test_doctor_checks_the_apps_permissions(world):
    variables = world.github.install_app()
    world.github.app_permissions = {"contents": "write", "pull_requests": "write", "issues": "read"}

    found = findings(world, 1, **variables)["token"]

    assert "may not write issues, statuses" in found and "workflows" in found


def test_the_demo_runs_the_real_engine_with_no_token(world):
    ran = world.run("demo --json", folder=world.folder, GITHUB_TOKEN=None)

    shown = [(each["outcome"], each["tests"]["verdict"]) for each in ran.json["results"]]
    assert shown[:4] == [("clean", "passed"), ("clean", "failed"), ("conflict", "skipped"), ("resolved", "skipped")]
    assert "Reactor Backport Revision: " in ran.err and world.github.calls == []
