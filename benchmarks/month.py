"""A month of upstream's real merges under the bot, with nobody at work. docs/benchmarks.md has the method."""

import json
import statistics
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import scratch
from benchmarks.hosting import Hosting
from benchmarks.scratch import measure
from reactor.render.revisions import revisions_in
from tests.support.hosted import Pull

# Where the real fork's in-order work ends.
FRONTIER = "7dd5e071d2b390b658b330c3f32d5fb2d806b2cf"
SETTINGS = """
paths.exclude = [".github/workflows/**"]
paths.barrier = {barrier}
watch = {{ since = "{since}", bundle = {bundle}, dashboard = true }}
tests = {{ ci = ["build"], preset = "none" }}
pull_request.auto_merge = "squash"
"""
LLVM_VERSION = ["/cmake/llvm-hash.txt", "/cmake/llvm-info.json"]
HOUR = 3600


class Month:
    """Runs the bot hour by hour. An hour in which neither upstream nor CI has news is skipped."""

    def __init__(self, hosting: Hosting, settings: str) -> None:
        self.hosting, self.fork, self.upstream = hosting, hosting.fork, hosting.upstream
        self.fork.commit({".reactor/config.toml": settings}, "Set Reactor up")
        self.upstream.branch("main", FRONTIER)
        self.clone = hosting.clone("clone")
        self.runs: list[scratch.Measured] = []
        self.builds: Counter[int] = Counter()
        self.needless_pushes = 0
        self.merged_at: dict[int, int] = {}
        self._built: dict[int, tuple[str, str, bool]] = {}

    def reactor(self, *words: str) -> Any:
        self.runs.append(measure([scratch.REACTOR, *words, "--json"], self.clone, self.hosting.environment))
        return json.loads(self.runs[-1].output)

    def run(self, arrivals: dict[str, int], start: int, end: int) -> None:
        is_busy = False
        for now in range(start + HOUR, end + 1, HOUR):
            newest = next((sha for sha, time in arrivals.items() if time <= now), FRONTIER)
            if is_busy or newest != self.upstream.tip():
                self.upstream.branch("main", newest)
                target = self.fork.tip()
                self.reactor("poll")
                merged = (pull.number for pull in self.fork.pulls.values() if pull.merge_commit)
                self.merged_at = dict.fromkeys(merged, now) | self.merged_at
                is_busy = sum(map(self._build, self.fork.open_pulls())) > 0 or self.fork.tip() != target

    def _build(self, pull: Pull) -> bool:
        """The stand-in CI passes each new head, drafts too, by the next hour."""
        head, before = self.fork.tip(pull.head), self._built.get(pull.number)
        if before and before[0] == head:
            return False
        patch = self.fork.git("diff", "--unified=0", f"main...{head}").split("\n")
        change = "\n".join(line for line in patch if line.startswith(("+", "-")))
        is_stuck = (pull.draft and self.fork.statuses.get(head) == "failure") or "[RESOLVED]" in pull.title
        self.needless_pushes += before is not None and before[2] and is_stuck and before[1] == change
        self._built[pull.number] = head, change, is_stuck
        self.builds[pull.number] += 1
        self.fork.add_check_run(head, "build", "success")
        return True


def main() -> None:
    parser = scratch.parser(__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--bundle", action="store_true", help="watch.bundle = true")
    parser.add_argument("--no-barrier", action="store_true", help="without the barrier that `init` writes")
    arguments = parser.parse_args()
    scratch.compile_reactor()
    barrier = json.dumps([] if arguments.no_barrier else LLVM_VERSION)
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        hosting.borrow(arguments.fork, arguments.upstream, scratch.FORK_TIP)
        start = int(hosting.upstream.git("log", "-1", "--format=%ct", FRONTIER))
        end = start + arguments.days * 24 * HOUR
        rows = hosting.upstream.git("log", "--first-parent", "--format=%H %ct", f"{FRONTIER}..main").split("\n")
        arrivals = {sha: int(time) for sha, time in map(str.split, rows) if int(time) <= end}
        month = Month(hosting, SETTINGS.format(barrier=barrier, since=FRONTIER, bundle=json.dumps(arguments.bundle)))
        month.run(arrivals, start, end)
        report(month, arrivals)


def report(month: Month, arrivals: dict[str, int]) -> None:
    runs, pulls = list(month.runs), month.fork.pulls
    picks = {
        revision.sha: number
        for number in month.merged_at
        for revision in revisions_in(pulls[number].body)
        if revision.is_pick
    }
    entries = [each for each in month.reactor("status")["targets"][0]["entries"] if each["sha"] in arrivals]
    waiting = [each for each in entries if each["state"] != "landed"]
    (dashboard,) = month.fork.written_issues.values()
    omitted = [
        each for each in waiting if f"`#{each['pr']}`" not in dashboard.body and each["sha"][:12] not in dashboard.body
    ]
    delay = statistics.median(month.merged_at[number] - arrivals[sha] for sha, number in picks.items()) / HOUR
    builds = [month.builds[number] for number in month.merged_at]
    concerns = month.reactor("poll")["needs_a_person"]
    print(f"{len(arrivals)} arrived; the fork had {len(entries) - len(waiting) - len(picks)} of them without a pick")
    print(f"landed unattended: {len(picks)} of {len(picks) + len(waiting)}, after {delay:.1f} h at the median")
    print(f"builds for each landed pick: {sum(builds) / len(picks):.2f}; the most for one PR: {max(builds)}")
    print(f"pushes of unchanged drafts: {month.needless_pushes}; builds in all: {month.builds.total()}")
    print(f"waiting: {len(waiting)}; omitted by the dashboard ({len(dashboard.body)} characters): {len(omitted)}")
    print(f"needs a person: {[(each['kind'], len(each['holds_up'])) for each in concerns]}")
    print(f"{len(runs)} runs: median {scratch.median_seconds(runs):.1f} s, longest {max(runs).seconds:.1f} s")


if __name__ == "__main__":
    main()
