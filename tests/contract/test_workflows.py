"""What each job of the reusable workflow holds, and that installed callers can still start it."""

import json
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
REUSABLE = ROOT / ".github/workflows/reactor.yml"
ACCESS = ["none", "read", "write"]


def load(path):
    return yaml.load(path.read_text(), yaml.BaseLoader)


def reactor_inputs(job):
    (step,) = [step for step in job["steps"] if step["uses"] == "./reactor"]
    return step["with"]


def test_the_released_caller_grants_all_that_any_job_asks_for():
    caller, called = load(ROOT / "tests/stored/workflow-1.yml")["jobs"]["reactor"], load(REUSABLE)

    for job in called["jobs"].values():
        for scope, access in job.get("permissions", {}).items():
            assert ACCESS.index(access) <= ACCESS.index(caller["permissions"].get(scope, "none")), (job["name"], scope)
    for offered, given in (("inputs", "with"), ("secrets", "secrets")):
        declared = called["on"]["workflow_call"][offered]
        required = {name for name, each in declared.items() if each.get("required") == "true"}
        assert required <= set(caller[given]) <= set(declared)


def test_only_plan_and_publish_take_the_callers_permissions():
    called = load(REUSABLE)

    assert "permissions" not in called
    assert [name for name, job in called["jobs"].items() if "permissions" not in job] == ["plan", "publish"]


def test_each_secret_reaches_only_the_jobs_that_need_it():
    workflow = load(REUSABLE)

    holders = {
        secret: [name for name, job in workflow["jobs"].items() if f"secrets.{secret}" in json.dumps(job)]
        for secret in workflow["on"]["workflow_call"]["secrets"]
    }

    assert holders == {
        "app-private-key": ["publish"],
        "upstream-token": ["plan", "publish"],
        "model-key": ["model"],
        "signing-key": ["publish"],
    }


@pytest.mark.parametrize("name", ["resolve", "model", "fixups", "test"])
def test_upstreams_code_and_the_model_get_no_token(name):
    job = load(REUSABLE)["jobs"][name]

    assert job["permissions"] == {"contents": "read"}
    assert reactor_inputs(job)["token"] == ""
    assert {step["with"]["persist-credentials"] for step in job["steps"] if "/checkout@" in step["uses"]} == {"false"}
    assert ("inputs.test-runner" in job["runs-on"]) == (name != "model")


def test_only_the_job_that_holds_nothing_restores_a_cache():
    jobs = load(REUSABLE)["jobs"]

    assert [name for name, job in jobs.items() if "actions/cache" in json.dumps(job)] == ["test"]


def test_no_job_takes_the_workspace_for_the_forks_clone():
    for job in load(REUSABLE)["jobs"].values():
        repo = reactor_inputs(job)["repo"]
        checked_out = [step["with"]["path"] for step in job["steps"] if "/checkout@" in step["uses"]]
        assert repo in checked_out or repo.startswith("${{ runner.temp }}/")


@pytest.mark.parametrize(("file", "extras"), [("requirements.txt", []), ("requirements-model.txt", ["model"])])
def test_the_pins_fit_the_packages_requirements(file, extras):
    text = (ROOT / "action" / file).read_text()
    versions = dict(line.split()[0].split("==") for line in text.split("\n") if line[:1].isalpha())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]

    assert "://" not in text
    for requirement in map(Requirement, wanted):
        assert versions.get(canonicalize_name(requirement.name), "0") in requirement.specifier, "run `make pins`"
