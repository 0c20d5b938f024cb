"""Times Reactor against cherry-picker, turn by turn, with tests skipped. docs/benchmarks.md has the method."""

import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks import scratch
from benchmarks.hosting import FILES, Hosting
from benchmarks.scratch import Measured, measure, median_seconds
from tests.support.github_server import TOKEN
from tests.support.hosted import Pull, git

BUNDLE = 40
PEER = """import sys, cherry_picker.cherry_picker as peer
peer.CREATE_PR_URL_TEMPLATE = sys.argv[1]
peer.DEFAULT_CONFIG.update(check_sha=sys.argv[2], require_version_in_branch_name=False)
peer.cherry_pick_cli([sys.argv[2], "main"])
"""


class Race:
    def __init__(self, hosting: Hosting, peer_python: str) -> None:
        self.hosting = hosting
        self.ours, self.theirs = hosting.clone("ours"), hosting.clone("theirs")
        self._peer_python = peer_python

    def reactor(self, pulls: Sequence[Pull]) -> Measured:
        numbers = ",".join(str(pull.number) for pull in pulls)
        command = [scratch.REACTOR, "backport", "--pr", numbers, "--skip-tests"]
        if len(pulls) > 1:
            command.append("--bundle")
        return self._checked(measure(command, self.ours, self.hosting.environment), len(pulls))

    def peer(self, pull: Pull) -> Measured:
        url = f"{self.hosting.github.url}/api/v3/repos/{self.hosting.fork.slug}/pulls"
        command = [self._peer_python, "-c", PEER, url, pull.merge_commit]
        run = self._checked(measure(command, self.theirs, {"GH_AUTH": TOKEN}), 1)
        git(self.theirs, "update-ref", "-d", f"refs/remotes/origin/backport-{pull.merge_commit[:7]}-main")
        return run

    def _checked(self, run: Measured, commits: int) -> Measured:
        """A run counts only if it opened its PR."""
        fork = self.hosting.fork
        assert len(fork.open_pulls()) == 1, run.output
        assert int(fork.git("rev-list", "--count", f"main..{fork.only_pull().head}")) == commits, run.output
        self.hosting.forget_pulls()
        return run


def clean_pulls(race: Race) -> list[Pull]:
    """Pending PRs that apply cleanly, each by itself and all in a row."""
    command = [scratch.REACTOR, "status", "--forecast", "--json"]
    (target,) = json.loads(measure(command, race.ours, race.hosting.environment).output)["targets"]
    chosen, tree = [], "main"
    for entry in target["entries"]:
        is_wanted = entry["forecast"] == "clean" and entry["pr"] and len(chosen) < BUNDLE
        if is_wanted and (picked := scratch.plain_git(race.ours, tree, [entry["sha"]])) not in (None, tree):
            chosen.append(race.hosting.upstream.pulls[entry["pr"]])
            tree = picked
    return chosen


def one_by_one(race: Race, pulls: Sequence[Pull], label: str) -> None:
    calls, ours, theirs = race.hosting.github.calls, [], []
    for pull in pulls:
        theirs.append(race.peer(pull))
        calls.clear()
        ours.append(race.reactor([pull]))
    print(
        f"{label}: Reactor {median_seconds(ours):.3f} s, cherry-picker {median_seconds(theirs):.3f} s, "
        f"ratio {median_seconds(ours) / median_seconds(theirs):.2f}; "
        f"{max(run.megabytes for run in ours):.0f} MB, {len(calls)} API calls"
    )


def bundled(race: Race, pulls: Sequence[Pull]) -> None:
    ours, theirs = [], 0.0
    for number, pull in enumerate(pulls):
        theirs += race.peer(pull).seconds
        if number % 8 == 0:
            ours.append(race.reactor(pulls))
    print(
        f"{len(pulls)} PRs: Reactor's bundle {median_seconds(ours):.2f} s, cherry-picker {theirs:.1f} s, "
        f"ratio {median_seconds(ours) / theirs:.3f}"
    )


def main() -> None:
    parser = scratch.parser(f"{__doc__} Without clones, it makes up a tree of Triton's size.", needs_clones=False)
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has cherry-picker 2.7")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--files", type=int, default=FILES, help="in the made-up tree")
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        hosting = Hosting(Path(folder))
        if arguments.fork:
            hosting.borrow(arguments.fork, arguments.upstream or arguments.fork, scratch.FORK_TIP)
        else:
            hosting.make_up(BUNDLE, arguments.files)
        race = Race(hosting, arguments.peer_python)
        pulls = clean_pulls(race)
        one_by_one(race, pulls[: arguments.rounds], "one PR")
        bundled(race, pulls)
        hosting.github.delay = 0.1
        one_by_one(race, pulls[: arguments.rounds], "one PR, 100 ms on each API reply")


if __name__ == "__main__":
    main()
