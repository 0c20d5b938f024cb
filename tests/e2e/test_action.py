"""The composite action's script, run as the runner runs it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.support.world import FORK, check, program

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def run_action(world, workspace=None, variables=(), python=sys.executable, **inputs):
    """In an empty workspace unless one is given, with the defaults and the wiring that action.yml gives."""
    inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()} | inputs
    inputs["token"] = world.environment["GITHUB_TOKEN"]
    wired = {
        name: inputs[value.split()[1].removeprefix("inputs.")]
        for name, value in ACTION["runs"]["steps"][1]["env"].items()
    }
    (world.folder / "event.json").write_text(json.dumps({}))
    runner = {
        "GITHUB_EVENT_NAME": "schedule",
        "GITHUB_EVENT_PATH": str(world.folder / "event.json"),
        "GITHUB_REPOSITORY": FORK,
        "RUNNER_TEMP": str(world.folder),
    }
    return subprocess.run(
        ["bash", ROOT / "action/run.sh", python],
        cwd=workspace or world.folder,
        env=world.environment | runner | wired | dict(variables),
        capture_output=True,
        text=True,
    )


def call_made(world, workspace=None, variables=(), **inputs):
    """The arguments and the environment that the script hands to Python, one a line."""
    python = world.folder / "python"
    python.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\nenv\n')
    python.chmod(0o755)
    return run_action(world, workspace, variables, python, **inputs).stdout.split("\n")


@pytest.mark.parametrize("run_tests", [False, True])
def test_the_gate_is_opt_in_and_warns(world, run_tests):
    world.fork.commit({".reactor/config.toml": check(f"touch {world.folder}/ran")})
    world.fork.branch("release")
    world.clean_pull()

    done = run_action(world, target="main, release", **({"run-tests": "true"} if run_tests else {}))

    assert done.returncode == 0, done.stderr
    assert [pull.base for pull in world.fork.open_pulls()] == ["main", "release"]
    assert (world.folder / "ran").exists() == ("::warning::" in done.stdout) == run_tests


def test_a_misspelt_switch_is_not_taken_for_false(world):
    world.clean_pull()

    assert run_action(world, **{"dry-run": "yes"}).returncode == 2
    assert world.fork.pulls == {}


@pytest.mark.parametrize("inputs", [{"run-tests": "true"}, {"phase": "test"}, {"phase": "resolve"}])
def test_a_job_that_runs_upstreams_code_refuses_the_models_key(world, inputs):
    done = run_action(world, **inputs, **{"model-key": "a-key"})

    assert (done.returncode, "model-key" in done.stdout, world.github.calls) == (2, True, [])


def test_the_model_runs_only_with_its_key_and_in_its_phase_without_a_token(world):
    key, token = {"model-key": "a-key"}, world.environment["GITHUB_TOKEN"]

    assert "--skip-model" in call_made(world, **{"run-tests": "true"})
    one_job = call_made(world, **key)
    assert "--skip-model" not in one_job and {"--skip-resolver-command", f"GITHUB_TOKEN={token}"} <= set(one_job)
    phase = call_made(world, phase="model", **key)
    assert "REACTOR_MODEL_KEY=a-key" in phase and token not in str(phase)


def test_the_settings_of_a_checkout_that_another_job_left_are_not_read(world):
    world.fork.branch("release")
    world.clean_pull()
    world.settings('targets = ["release"]')
    world.git("add", ".")
    world.git("commit", "-m", "A stranger's PR")

    done = run_action(world, world.clone, {"RUNNER_ENVIRONMENT": "self-hosted", "GITHUB_SHA": world.fork.tip()})

    assert done.returncode == 0, done.stderr
    assert world.fork.only_pull().base == "main"


def test_a_checkout_is_used_where_it_is_this_runs_own(world):
    self_hosted = {"RUNNER_ENVIRONMENT": "self-hosted", "GITHUB_SHA": world.fork.tip()}

    assert "--repo=." in call_made(world, world.clone, self_hosted)
    world.settings("# Not committed.")
    assert "--repo=." not in call_made(world, world.clone, self_hosted)
    assert f"--repo={world.clone}" in call_made(world, world.clone, self_hosted, repo=str(world.clone))
    assert "--repo=." in call_made(world, world.clone, {"RUNNER_ENVIRONMENT": "github-hosted"})


def test_the_defaults_that_git_3_announces(world):
    world.clean_pull()
    config = world.folder / "gitconfig"
    config.write_text("[safe]\nbareRepository = explicit\n")

    done = run_action(world, variables={"GIT_DEFAULT_HASH": "sha256", "GIT_CONFIG_GLOBAL": str(config)})

    assert done.returncode == 0, done.stderr
    assert not world.fork.only_pull().draft


@pytest.mark.parametrize("kind", ["ssh", "openpgp"])
def test_a_signing_key_signs_as_the_committer_and_is_not_left_behind(world, kind):
    world.clean_pull()
    with tempfile.TemporaryDirectory() as home:
        if kind == "ssh":
            subprocess.run([program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", f"{home}/key"], check=True)
            key = Path(home, "key").read_text().strip()
        else:
            gpg = [program("gpg"), "--homedir", home, "--batch", "--quiet", "--passphrase", ""]
            subprocess.run([*gpg, "--quick-generate-key", "Bot <bot@example.org>", "ed25519"], check=True)
            key = subprocess.check_output([*gpg, "--armor", "--export-secret-keys"], text=True)
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "all"], check=True)
    inputs = {"signing-key": key, "committer": "The Bot <bot@example.org>"}

    with tempfile.TemporaryDirectory() as temporary:
        done = run_action(world, variables={"RUNNER_TEMP": temporary}, **inputs)
        assert done.returncode == 0 and not list(Path(temporary).glob("reactor-keys-*")), done.stderr

    commit = world.fork.git("cat-file", "commit", world.fork.only_pull().head)
    assert "\ngpgsig " in commit and "\ncommitter The Bot <bot@example.org>" in commit
    assert run_action(world, **inputs, **{"run-tests": "true"}).returncode == 2
