"""Reactor's peak memory with JUnit reports just under their limit. docs/benchmarks.md has the method."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.scratch import measure
from reactor import limits
from tests.support.hosted import git

SIZE = limits.REPORT_BYTES - 100_000
FAILURE = '<failure message="assert 1 == 2">{}</failure>'
SHAPES: dict[str, Callable[[int], str]] = {
    "passes": lambda n: f'<testcase classname="tests.unit.test_big" name="test_case[{n}]" time="0.001"/>',
    "failures": lambda n: f'<testcase name="t{n}">{FAILURE.format("a line of the traceback " * 50)}</testcase>',
    "one-output": lambda _: f'<testcase name="t"><system-out>{"x" * (SIZE - 100)}</system-out></testcase>',
    "one-message": lambda _: f'<testcase name="t"><failure message="{"x" * (SIZE - 100)}"/></testcase>',
}


def write_report(path: Path, case: Callable[[int], str]) -> int:
    size = count = 0
    with path.open("w") as report:
        report.write('<testsuite><testcase name="green"/>')
        while size + len(text := case(count)) < SIZE:
            size += report.write(text)
            count += 1
        report.write("</testsuite>")
    return count


def clone_with_a_pick(folder: Path) -> Path:
    upstream = folder / "upstream"
    git(folder, "init", "-q", "--initial-branch=main", upstream)
    for name in ("base", "pick"):
        (upstream / name).write_text(name)
        git(upstream, "add", name)
        git(upstream, "-c", "user.name=B", "-c", "user.email=b@example.org", "commit", "-qm", f"Add {name} (#1)")
        if name == "base":
            git(folder, "clone", "-q", upstream, "fork")
            git(folder / "fork", "remote", "remove", "origin")
    return folder / "fork"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help=f"of {', '.join(SHAPES)}; by default all")
    for shape in parser.parse_args().shapes or SHAPES:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            fork, count = clone_with_a_pick(folder), write_report(folder / "report.xml", SHAPES[shape])
            run = f"cp {folder}/report.xml $REACTOR_JUNIT"
            check = f'[[tests.checks]]\nname = "unit"\nrun = "{run}"\nruns_to_end = true'
            (folder / "config.toml").write_text(f'tests.share = ["{folder}/report.xml"]\n{check}')
            commit = git(folder / "upstream", "rev-parse", "main")
            options = ["--upstream", folder / "upstream", "--config", folder / "config.toml", "--no-submit", "--json"]
            command = [sys.executable, "-m", "reactor", "backport", "--commit-hash", commit, *options]
            ran = measure(command, fork, {"REACTOR_CACHE_DIR": str(folder / "cache")})
            tests = json.loads(ran.output)["results"][0]["tests"]
            if (verdict := tests["verdict"]) != "passed":
                sys.exit(f"{shape}: the report was not judged: {tests['reason']}")
            print(f"{shape}: {count:,} tests, {verdict}, {ran.megabytes:.0f} MB, {ran.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
