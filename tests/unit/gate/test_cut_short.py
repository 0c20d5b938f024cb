"""Whether a run with one known failure reached its end."""

import json

import pytest

from reactor.gate.cases import store_cases
from reactor.gate.cut_short import why_cut_short
from reactor.gate.script import commands_of

PYTEST = "pytest --junitxml=$REACTOR_JUNIT"
REPORT = '<testsuite><testcase name="a"/><testcase name="b"><failure/></testcase></testsuite>'


@pytest.fixture
def cut_short(tmp_path):
    def ask(line, files=(), *, status=1, output="", report=REPORT):
        for path, text in {"junit/a.xml": report, "log": output, **dict(files)}.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
        return why_cut_short(
            commands=commands_of(line, tmp_path),
            variables={},
            status=status,
            cases=store_cases(tmp_path / "junit", tmp_path, tmp_path / "stored"),
            log=tmp_path / "log",
            report=tmp_path / "junit",
        )

    return ask


@pytest.mark.parametrize(
    "line",
    [
        f"{PYTEST} -qx >/dev/null",
        f"{PYTEST} --maxfail 1",
        "mocha --bail -R xunit -O output=$REACTOR_JUNIT",
        "go test -failfast ./... | go-junit-report > $REACTOR_JUNIT",
        "./tests --gtest_fail_fast --gtest_output=xml:$REACTOR_JUNIT",
        "./gradlew test; cp -r build/test-results $REACTOR_JUNIT",
        f"{PYTEST} && more",
        f"{PYTEST} 2>&1 | tee log && more",
        f"({PYTEST}) && more",
        f"set -eu\n{PYTEST}\nmore",
        f"{PYTEST} || exit 1; more",
        f"if {PYTEST}; then more; else exit 1; fi",
        f"{PYTEST}; a=$?; more; exit $((a | $?))",
        f"s=0; lint || s=1; {PYTEST} || s=1; exit $s",
        f"bash -c '{PYTEST} && more'",
        f"{PYTEST}/a.xml && {PYTEST}/b.xml",
        "pytest --junitxml=out.xml && more; s=$?; cp out.xml $REACTOR_JUNIT; exit $s",
    ],
)
def test_a_line_that_stops_at_a_failure(line, cut_short):
    assert cut_short(line)


@pytest.mark.parametrize(
    "line",
    [
        f"cd sub && make && {PYTEST} -rx",
        f"set -ex; pip install pytest junit-xml; {PYTEST}",
        f"{PYTEST} --maxfail=2",
        f"{PYTEST} -k 'a && b' # && more",
        f"{PYTEST} 2>&1 | tee log && echo done",
        f"{PYTEST}; s=$?; coverage report; exit $s",
        f"{PYTEST}; [ $? -le 1 ]",
        f"if [ -d a ]; then {PYTEST}; else other; fi",
        f"mkdir -p $REACTOR_JUNIT && {PYTEST}/b.xml && {PYTEST}/a.xml",
        "javac -cp junit.jar A.java && java -jar junit.jar --reports-dir $REACTOR_JUNIT",
        "cargo nextest run --no-fail-fast; s=$?; cp target/junit.xml $REACTOR_JUNIT; exit $s",
        "cp report.xml $REACTOR_JUNIT && ! grep -q '<failure' report.xml",
    ],
)
def test_a_line_that_runs_to_its_end(line, cut_short):
    assert cut_short(line) is None


def test_a_later_command_that_succeeded_is_no_gap(cut_short):
    assert cut_short(f"{PYTEST}; more", status=0) is None


MAKEFILE = "all: unit more\nunit:\n\t@pytest --junitxml=$(REACTOR_JUNIT)\nmore:\n\t./more\n"


@pytest.mark.parametrize(
    ("line", "files", "is_cut"),
    [
        ("sh ci.sh", {"ci.sh": f"{PYTEST} && more"}, True),
        ("./ci.sh $REACTOR_JUNIT", {"ci.sh": "#!/bin/sh -e\npytest --junitxml=$1\nmore"}, True),
        ("sh ci.sh && more", {"ci.sh": "echo '<testsuite/>' > $REACTOR_JUNIT; exit 1"}, True),
        ("sh ci.sh", {"ci.sh": f"set -e\nmake\n{PYTEST}\n"}, False),
        ("make", {"Makefile": MAKEFILE}, True),
        ("cd sub && make unit more", {"sub/Makefile": MAKEFILE}, True),
        ("make more unit", {"Makefile": MAKEFILE}, False),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "mocha -R xunit && eslint ."}})}, True),
        ("npm test", {"package.json": json.dumps({"scripts": {"test": "eslint . && mocha -R xunit"}})}, False),
        ("npx mocha", {".mocharc.yml": "bail: true"}, True),
        (PYTEST, {"pyproject.toml": 'addopts = ["-q", "-x"]'}, True),
        ("for f in cases/*; do run $f || break; done", {"cases/a": "", "cases/b": "", "cases/c": ""}, True),
        ("for f in cases/*; do run $f; done", {"cases/a": "", "cases/b": ""}, False),
    ],
)
def test_scripts_and_settings_are_followed(line, files, is_cut, cut_short):
    assert bool(cut_short(line, files)) == is_cut


@pytest.mark.parametrize(
    "evidence",
    [
        {"output": "\x1b[31m!!!!!!!! stopping after 1 failures !!!!!!!!\x1b[0m\n"},
        {"output": "1/7 Test #1: a ...***Failed\n"},
        {"output": "Test Suites: 1 failed, 1 of 3 total\n"},
        {"output": "warning: 3/5 tests were not run due to test failure\n"},
        {"report": REPORT.replace("<testsuite>", '<testsuite tests="5">')},
        {"report": REPORT.replace("<failure/>", "<failure>panic: nil map</failure>")},
    ],
)
def test_the_runner_itself_tells(evidence, cut_short):
    assert cut_short("python ci.py", **evidence)
