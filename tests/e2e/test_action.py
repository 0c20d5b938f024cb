"""The composite action's script, run as the runner runs it."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

from tests.support.world import FORK, check

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


def run_action(world, **inputs):
    """In an empty workspace, with the defaults and the wiring that action.yml gives."""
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
    command = ["bash", ROOT / "action/run.sh", sys.executable]
    return subprocess.run(
        command, cwd=world.folder, env=world.environment | runner | wired, capture_output=True, text=True
    )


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


def test_the_pins_fit_the_packages_requirements():
    pinned = [line for line in (ROOT / "action/requirements.txt").read_text().split("\n") if "==" in line]
    versions = dict(line.split()[0].split("==") for line in pinned)

    for wanted in map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]):
        assert versions[wanted.name.lower()] in wanted.specifier
