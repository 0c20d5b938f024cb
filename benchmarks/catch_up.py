"""Takes the real fork's pending commits to the end with --pause. docs/benchmarks.md has the method."""

import json
import re
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.hosting import Hosting
from benchmarks.scratch import measure
from tests.support.hosted import git

CONFLICT = re.compile(rb"^<{7} [^\n]*\n.*?^={7}\r?\n(.*?)^>{7} [^\n]*\n", re.MULTILINE | re.DOTALL)


def take_the_picks_side(worktree: Path, paths: list[str]) -> None:
    """Hunk by hunk where there are markers, and else the whole file. The result need not compile."""
    for path in paths:
        file = worktree / path
        text = file.read_bytes() if file.is_file() else b""
        stages = {row.split()[2] for row in git(worktree, "ls-files", "-u", "--", path).splitlines()}
        if CONFLICT.search(text):
            file.write_bytes(CONFLICT.sub(rb"\1", text))
        elif "3" in stages:
            git(worktree, "checkout", "--theirs", "--", path)
        else:
            git(worktree, "rm", "-qf", "--ignore-unmatch", "--", path)
            continue
        git(worktree, "add", "--", path)


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--commits", type=int, default=500)
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        hosting.borrow(arguments.fork, arguments.upstream, scratch.FORK_TIP)
        clone = hosting.clone("clone")

        def reactor(*words: object) -> tuple[scratch.Measured, dict]:
            run = measure([scratch.REACTOR, *words, "--skip-tests", "--json"], clone, hosting.environment)
            return run, json.loads(run.output)

        first, document = reactor("cherrypick", "--from-frontier", "--num-commits", arguments.commits, "--pause")
        print(f"to the first stop: {first.seconds:.1f} s", flush=True)
        seconds, stops = [], set()
        while document["worktree"]:
            stop = document["stop"]
            assert stop and stop["sha"] not in stops, document["results"][0]["warnings"]
            stops.add(stop["sha"])
            take_the_picks_side(Path(document["worktree"]), stop["conflicts"])
            run, document = reactor("continue")
            seconds.append(run.seconds)
            waiting = len(stop["waiting"])
            print(
                f"#{stop['pr']}, {stop['position']} of {stop['total']}, {waiting} waiting: {run.seconds:.2f} s",
                flush=True,
            )

        (result,) = document["results"]
        print(f"outcomes: {dict(Counter((pick['outcome'], pick['resolved_by']) for pick in result['picks']))}")
        print(f"{len(stops)} stops, {1 + len(seconds)} commands, {len(hosting.fork.open_pulls())} PR")
        between = seconds[:-1]
        print(f"continue to the next stop: median {statistics.median(between):.2f} s, longest {max(between):.1f} s")
        print(f"the last continue, which publishes: {seconds[-1]:.1f} s; {len(result['warnings'])} warnings")
        body = hosting.fork.only_pull().body
        prose = body.partition("Revision lines, for the ledger")[0]
        risky = [pick for pick in result["picks"] if pick["outcome"] in ("resolved", "conflict", "blocked", "failed")]
        unnamed = [pick for pick in risky if f"#{pick['pr']}" not in prose and pick["sha"][:12] not in prose]
        print(f"the body has {len(body)} characters, and names all but {len(unnamed)} of {len(risky)} risky picks")
        hosting.fork.merge(hosting.fork.only_pull(), "rebase")
        print(measure([scratch.REACTOR, "status"], clone, hosting.environment).output.partition("\n\n")[0])


if __name__ == "__main__":
    main()
