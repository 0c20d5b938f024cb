"""The ledger on the real fork: its states and its speed. docs/benchmarks.md has the method."""

import json
import random
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import scratch
from benchmarks.scratch import Measured, measure, median_seconds
from reactor.git.repo import Repo
from reactor.ledger.entry import Entry, Standing
from reactor.ledger.ledger import Ledger
from reactor.ledger.shortcut import Shortcut
from reactor.model import no_progress
from reactor.pick.picker import Picker
from reactor.pick.source import Source
from reactor.remotes.fork import Fork
from reactor.remotes.upstream import Upstream
from reactor.settings.schema import Paths
from reactor.status.forecast import forecast as forecast_of
from tests.support.hosted import Hosted, git

KNOWN_STATES = {
    "db4666f22": {
        "landed": (9264, 8254, 9717, 10702, 11084),
        "reverted": (8846,),
        "wont-port": (10054,),
        "pending": (10917, 11355, 9665, 9461),
    },
    "ff25c0b12": {"reverted": (9264,)},
    "9f609cfcb": {"deferred": (9717, 9977)},
}
# The fork has these, and its messages say so only in prose, if at all.
IN_PROSE = (9954, 10013, 10031, 9982, 10547)
ROUNDS = 3


def reactor(fork: Path, *arguments: str) -> Measured:
    return measure([scratch.REACTOR, *arguments, "--upstream", fork.with_name("upstream.git"), "--json"], fork)


def cold_status(fork: Path) -> Measured:
    shutil.rmtree(fork / "reactor", ignore_errors=True)
    return reactor(fork, "status")


def only_target(run: Measured) -> Any:
    (target,) = json.loads(run.output)["targets"]
    return target


def states(fork: Path) -> None:
    for tip, expected in KNOWN_STATES.items():
        git(fork, "branch", "-f", "then", tip)
        found = {entry["pr"]: entry["state"] for entry in only_target(reactor(fork, "status", "-t", "then"))["entries"]}
        for state, numbers in expected.items():
            for number in numbers:
                print(f"at {tip}, #{number} is {found[number]}: {'right' if found[number] == state else 'WRONG'}")


def prose(fork: Path) -> None:
    for entry in only_target(reactor(fork, "status"))["entries"]:
        if entry["pr"] in IN_PROSE:
            print(f"#{entry['pr']} is {entry['state']}: {entry['evidence']}")


def one_commit(fork: Path) -> None:
    """Asks about single commits as `backport` does, with no cache, and compares with the whole ledger."""
    repo = Repo(fork)
    upstream = Upstream(repo, str(fork.with_name("upstream.git")), "main", None, None)
    source = Source(repo, upstream, Paths(), None, is_fork=False)
    whole = Ledger(Fork(repo, None, no_progress), source, "main")
    chance = random.Random(14)
    groups: dict[str, list[Entry]] = {"pending": [], "not pending": []}
    for entry in whole.entries:
        groups["pending" if entry.state == "pending" else "not pending"].append(entry)
    for group, entries in groups.items():
        seconds, different, clean, clean_answered = [], [], 0, 0
        for entry in chance.sample(entries, 100):
            commit, picker = entry.commit, Picker(repo, whole.tip, Paths())
            started = time.perf_counter()
            shortcut = Shortcut(repo, picker, [commit], tip=whole.tip, upstream_tip=whole.upstream_tip)
            standing = shortcut.standing(commit, whole.tree)
            has_no_follow_ups = shortcut.has_no_follow_ups(commit)
            if standing:
                seconds.append(time.perf_counter() - started)
            if standing not in (None, Standing(entry.state, entry.evidence, entry.since)):
                different.append(commit.name)
            if has_no_follow_ups and (whole.follow_ups(commit) or commit.sha in whole.reverts):
                different.append(commit.name)
            if forecast_of(picker, whole.tree, [commit])[commit.sha].outcome == "clean":
                clean += 1
                clean_answered += standing is not None
        print(
            f"{group}: {len(seconds)} of 100 answered without the whole ledger ({clean_answered} of {clean} clean "
            f"picks), median {statistics.median(seconds):.2f} s; answers that differ: {different}"
        )


def speed(fork: Path) -> None:
    gap = f"{git(fork, 'merge-base', 'main', scratch.UPSTREAM_TIP)}..{scratch.UPSTREAM_TIP}"
    plain = ["sh", "-c", f"git log -p --first-parent {gap} | git patch-id"]
    runs = [(measure(plain, fork), cold_status(fork), reactor(fork, "status")) for _ in range(ROUNDS)]
    bare, cold, warm = map(median_seconds, zip(*runs, strict=True))
    target = only_target(runs[0][1])
    print(f"{len(target['entries'])} commits: {target['counts']}; frontier {target['frontier'][:10]}")
    print(f"git log -p | git patch-id: {bare:.2f} s for {len(runs[0][0].output.splitlines())} patches")
    print(f"status, cold: {cold:.2f} s ({cold / bare:.2f} of that), {runs[0][1].megabytes:.0f} MB")
    shutil.rmtree(fork / "reactor")
    page = reactor(fork, "status", "--html", str(fork.with_name("page.html")))
    print(f"status --html, cold: {page.seconds:.1f} s ({page.seconds / cold:.1f} of cold), {page.megabytes:.0f} MB")
    print(f"status, warm: {warm:.2f} s ({warm / bare:.2f} of that)")


def forecast(fork: Path) -> None:
    entries = [entry for entry in only_target(reactor(fork, "status", "--forecast"))["entries"] if entry["forecast"]]
    # The commits that give git 2.39 its merge base are made beforehand, so the loop is timed on merges alone.
    pairs = [
        (git(fork, "commit-tree", "-p", f"{e['sha']}^", "-m", "scratch", "main^{tree}"), e["sha"]) for e in entries
    ]
    loop = ["sh", "-c", "".join(f"git merge-tree --write-tree {ours} {theirs};" for ours, theirs in pairs) + "true"]
    runs = [(measure(loop, fork), reactor(fork, "status", "--forecast")) for _ in range(ROUNDS)]
    bare, whole = map(median_seconds, zip(*runs, strict=True))
    print(f"{len(entries)} forecasts: {dict(Counter(entry['forecast'] for entry in entries))}")
    print(f"git merge-tree loop: {bare:.2f} s; status --forecast, all in: {whole:.2f} s ({whole / bare:.2f} of that)")


def growth(fork: Path) -> None:
    """Made-up histories. Of ten commits the fork has six by revision line, one without a word, and lacks three."""
    for size in (5000, 50_000):
        root = fork.with_name(f"made-up-{size}")
        upstream, ours = Hosted(root, "upstream"), Hosted(root, "fork")
        upstream.commit({"start": "start\n"}, "Start")
        upstream.git("push", "-q", ours.path, "main")
        changes = [({f"part{n % 40}/file{n % 2000}": f"{n}\n"}, f"Change {n} (#{n + 1})") for n in range(size)]
        upstream.commits(changes)
        shas = upstream.git("rev-list", "--reverse", "main").split()[1:]
        picks = [
            (files, f"[Cherry-pick] '{title}'\n\nReactor Backport Revision: {shas[n]}" if n % 10 else "A fix")
            for n, (files, title) in enumerate(changes)
            if n % 10 < 7
        ]
        ours.commits(picks)
        ours.git("fetch", "-q", upstream.path, "main:refs/remotes/upstream/main")
        cold, warm = cold_status(ours.path), reactor(ours.path, "status")
        counts = only_target(warm)["counts"]
        print(
            f"{size} commits, {counts}: cold {cold.seconds:.2f} s, warm {warm.seconds:.2f} s, {cold.megabytes:.0f} MB"
        )


def sample(fork: Path, seed: int) -> None:
    """Prints entries beside every line of the fork's messages that names them, for a reader to judge."""
    history = git(fork, "log", "--reverse", "--format=%x00%h %B", "main", f"^{scratch.UPSTREAM_TIP}").split("\0")
    for entry in random.Random(seed).sample(only_target(reactor(fork, "status"))["entries"], 30):
        print(f"\n{entry['subject']}\n  {entry['state']}, {entry['evidence']}")
        names = (entry["sha"][:8], f"#{entry['pr']}", f"pull/{entry['pr']}")
        for message in history:
            for line in (line for line in message.split("\n") if any(name in line for name in names)):
                print(f"    {message[:9]}: {line[:200]}")


def main() -> None:
    parts = {part.__name__: part for part in (states, prose, one_commit, speed, forecast, growth)}
    parser = scratch.parser(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--sample", type=int, metavar="SEED", help="print 30 random entries instead")
    arguments = parser.parse_args()
    scratch.compile_reactor()
    with tempfile.TemporaryDirectory() as folder:
        fork, _ = scratch.triton_pair(Path(folder), arguments.fork, arguments.upstream)
        if arguments.sample is not None:
            sample(fork, arguments.sample)
            return
        for name in [arguments.only] if arguments.only else parts:
            parts[name](fork)


if __name__ == "__main__":
    main()
