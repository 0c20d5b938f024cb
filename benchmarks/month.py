"""A month of upstream's real merges under the schedule, with no hand at work. docs/benchmarks.md has the method."""

import json
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import scratch
from benchmarks.hosting import Hosting
from benchmarks.scratch import measure

# Where the real fork's in-order work ends.
FRONTIER = "7dd5e071d2b390b658b330c3f32d5fb2d806b2cf"
SETTINGS = f'[paths]\nexclude = [".github/workflows/**"]\n\n[watch]\nsince = "{FRONTIER}"\n'
DAY = 86400


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--days", type=int, default=30)
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        hosting.borrow(arguments.fork, arguments.upstream, scratch.FORK_TIP)
        fork, upstream = hosting.fork, hosting.upstream
        fork.commit({".reactor/config.toml": SETTINGS}, "Set Reactor up")
        upstream.branch("main", FRONTIER)
        clone = hosting.clone("clone")
        start = int(upstream.git("log", "-1", "--format=%ct", FRONTIER))

        def reactor(*words: str) -> scratch.Measured:
            variables = {**hosting.environment, "GITHUB_EVENT_NAME": "schedule"}
            return measure([scratch.REACTOR, *words, "--json"], clone, variables)

        runs, merged = [], 0
        for day in range(1, arguments.days + 1):
            newest = ("rev-list", "-1", "--first-parent", f"--before={start + day * DAY}", scratch.UPSTREAM_TIP)
            upstream.branch("main", upstream.git(*newest))
            # A real schedule runs 48 times a day. Here it stops for the day once a run brings nothing to merge.
            while True:
                runs.append(reactor("event", "--skip-tests"))
                ready = [pull for pull in fork.open_pulls() if not pull.draft]
                landed = [fork.merge(pull) for pull in ready if fork.can_merge(pull)]
                merged += len(landed)
                if not landed:
                    break
            arrived = upstream.git("rev-list", "--first-parent", f"{FRONTIER}..main").split()
            print(f"day {day}: {len(arrived)} arrived, {merged} merged, {len(fork.open_pulls())} open", flush=True)

        (target,) = json.loads(reactor("status", "--forecast").output)["targets"]
        fates = Counter((entry["state"], entry["forecast"]) for entry in target["entries"] if entry["sha"] in arrived)
        print(f"state and forecast at the end: {dict(fates)}")
        print(f"open: {dict(Counter(pull.title.partition(' ')[0] for pull in fork.open_pulls()))}")
        print(f"{len(runs)} runs: median {scratch.median_seconds(runs):.1f} s, longest {max(runs).seconds:.1f} s")
        print(f"branches of Reactor's that are left: {len(fork.branches()) - 1}")


if __name__ == "__main__":
    main()
