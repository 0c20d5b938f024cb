"""Real test runners, each with two tests named `works`, of which one fails on the base."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.world import check, program

PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHON -m pytest -q --junitxml=$REACTOR_JUNIT"
LIT_CONFIG = """\
import lit.formats
config.name, config.suffixes, config.test_format = "tiny", [".test"], lit.formats.ShTest()
"""
CMAKE = """\
cmake_minimum_required(VERSION 3.21)
project(tiny NONE)
enable_testing()
add_test(NAME a.works COMMAND sh -c "echo known; exit 1")
add_test(NAME b.works COMMAND test ! -e ${CMAKE_SOURCE_DIR}/bad)
"""
NODE = """\
const {describe, it} = require("node:test"), assert = require("assert"), fs = require("fs");
describe("a", () => it("works", () => assert.strictEqual(1 + 1, 3)));
describe("b", () => it("works", () => assert(!fs.existsSync("bad"))));
it("parent", async (t) => { await t.test("child", () => {}); assert(!fs.existsSync("bad parent")); });
"""
RUNNERS = {
    "pytest": (
        {
            "test_a.py": "def test_works():\n    assert object() is None\n",
            "test_b.py": "import os\n\ndef test_works():\n    assert not os.path.exists('bad')\n",
        },
        PYTEST,
        "test_b::test_works",
    ),
    "lit": (
        {"lit.cfg": LIT_CONFIG, "a/works.test": "RUN: false", "b/works.test": "RUN: test ! -e %S/../bad"},
        "lit -j1 --order lexical --xunit-xml-output $REACTOR_JUNIT .",
        "tiny.b::works.test",
    ),
    "ctest": (
        {"CMakeLists.txt": CMAKE},
        "cmake -B build && ctest --test-dir build --output-junit $REACTOR_JUNIT",
        "b.works::b.works",
    ),
    "node": (
        {"a.test.js": NODE},
        "node --test --test-reporter=junit --test-reporter-destination=$REACTOR_JUNIT",
        "b::test::works",
    ),
}


@pytest.fixture(autouse=True)
def _our_tools_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("runner", RUNNERS)
def test_the_known_failure_is_excused_and_its_namesake_is_not(runner, make_project):
    program(runner)
    files, line, broken = RUNNERS[runner]
    project = make_project(files, check(line, runs_to_end="&&" in line))

    good = project.judge({"good": ""})
    bad = project.gate().probe(project.tree({"bad": ""}))

    assert (good.verdict, len(good.known_failures)) == ("passed", 1)
    assert [failure.name.removeprefix("a.test.js::") for failure in bad.new_failures] == [broken]


@pytest.mark.parametrize(
    ("runner", "option"), [("pytest", "-x"), ("lit", "--max-failures 1"), ("ctest", "--stop-on-failure")]
)
def test_a_runner_that_stops_at_the_known_failure_gives_no_pass(runner, option, make_project):
    program(runner)
    files, line, _ = RUNNERS[runner]
    if runner == "lit":
        # Its worker starts the next test while lit counts the failure, and on a busy machine a quick one finishes.
        files = {**files, "b/works.test": "RUN: sleep 600"}
    # Hidden from the command line, so that only the runner's own words can tell.
    project = make_project({**files, "options": option}, check(f"{line} $(cat options)"))

    report = project.gate().probe(project.tree({"bad": ""}))

    assert report.verdict == "not-tested" and "cut short" in report.reason


def test_a_failure_that_node_leaves_out_of_its_list(make_project):
    program("node")
    files, line, _ = RUNNERS["node"]
    project = make_project(files, check(line))

    assert project.gate().probe(project.tree({"bad parent": ""})).verdict == "failed"


OPS_TESTS = """\
import ops, pytest

@pytest.mark.parametrize("size", ops.SIZES)
def test_add(size):
    pass

@pytest.mark.skip
def test_on_gpu():
    pass
"""


def test_pytest_tests_that_vanish_or_never_run(make_project):
    files = {"ops.py": "SIZES = [1, 2]  # test_add", "tests/ops/test_ops.py": OPS_TESTS, "test_a.py": "def test_a(): 1"}
    project = make_project(files, check(PYTEST))

    def probe(change):
        return project.gate().probe(project.tree(change))

    assert "no longer ran" in probe({"ops.py": "import pytest\npytest.skip(allow_module_level=True)"}).reason
    assert "no longer ran" in probe({"ops.py": "SIZES = [1]"}).reason
    skips_itself = f"import pytest\npytest.importorskip('absent')\n{OPS_TESTS}"
    assert "no longer ran" in probe({"tests/ops/test_ops.py": skips_itself}).reason
    assert "no check runs" in probe({"tests/ops/test_ops.py": OPS_TESTS + "    assert 0\n"}).reason
    assert probe({"tests/ops/test_ops.py": OPS_TESTS.replace("ops.SIZES", "[2]")}).verdict == "passed"


def test_a_known_failure_stays_known_when_its_file_is_renamed(make_project):
    files, line, _ = RUNNERS["pytest"]

    report = make_project(files, check(line)).judge({"test_a.py": None, "test_c.py": files["test_a.py"]})

    assert (report.verdict, report.known_failures) == ("passed", ["test_c::test_works"])
