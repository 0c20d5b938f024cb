"""The ledger on other projects' release branches. docs/benchmarks.md has the method."""

import argparse
import json
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import scratch
from tests.support.hosted import git

SYSTEMD_BRANCHES = ("v255-stable", "v254-stable", "v250-stable")
ASTROPY_BRANCHES = ("v7.2.x", "v6.1.x", "v5.0.x")
PICKED_FROM = re.compile(r"\(cherry picked from commit ([0-9a-f]{40})\)")


class Project:
    """A clone's `main` as upstream, and its release branches as targets."""

    def __init__(self, folder: Path, name: str, clone: Path) -> None:
        self.name = name
        self.clone = clone
        main = git(clone, "rev-parse", "main")
        self.upstream = scratch.borrow(folder / f"{name}-upstream.git", clone, main=main)
        self.fork = scratch.borrow(folder / f"{name}.git", clone, main=main)

    def entries(self, tip: str) -> list[Any]:
        git(self.fork, "branch", "-f", "release", tip)
        command = [scratch.REACTOR, "status", "--target", "release", "--upstream", self.upstream, "--json"]
        (target,) = json.loads(scratch.measure(command, self.fork).output)["targets"]
        return list(target["entries"])

    def log(self, layout: str, *selection: str) -> list[list[str]]:
        """`layout` has one field on each line, of which the last may have more."""
        rows = git(self.fork, "log", "-z", f"--format={layout}", *selection).split("\0")
        return [row.split("\n", layout.count("%n")) for row in rows if row]

    def merges(self, tip: str) -> dict[str, str]:
        """For each upstream commit that the branch lacks, the first-parent commit that brought it."""
        parents = {sha: rest.split() for sha, rest in self.log("%H%n%P", "main", f"^{tip}")}
        merge_of: dict[str, str] = {}
        for merge in git(self.fork, "rev-list", "--first-parent", "--reverse", "main", f"^{tip}").split():
            waiting = [merge]
            while waiting:
                if (sha := waiting.pop()) in parents and sha not in merge_of:
                    merge_of[sha] = merge
                    waiting += parents[sha]
        return merge_of


def by_authorship(project: Project, tip: str) -> set[str]:
    """Upstream's commits whose author, date and subject a commit of the branch has too."""
    layout = "%H%n%ae %at %s"
    ours = {stamp for _, stamp in project.log(layout, "--no-merges", tip, "^main")}
    return {sha for sha, stamp in project.log(layout, "--no-merges", "main", f"^{tip}") if stamp in ours}


def by_picked_from_lines(project: Project, tip: str) -> set[str]:
    return set(PICKED_FROM.findall(git(project.fork, "log", "--format=%B", tip, "^main")))


def by_branch_names(project: Project, tip: str) -> set[str]:
    """The PRs after which astropy's bot named the branches that were merged."""
    subjects = git(project.fork, "log", "--merges", "--format=%s", tip, "^main")
    numbers = set(re.findall(r"/auto-backport-of-pr-(\d+)-on-", subjects))
    upstream = project.log("%H%n%s", "--first-parent", "main", f"^{tip}")
    return {
        sha for sha, subject in upstream if numbers & set(re.findall(r"(?:^Merge pull request |\()#(\d+)", subject))
    }


def without_picked_from_lines(project: Project, tip: str) -> str:
    """The branch as it would be if nobody had used `cherry-pick -x`."""
    stream = b""
    layout = "%P%n%T%n%an <%ae> %ad%n%cn <%ce> %cd%n%B"
    for parents, tree, author, committer, message in project.log(
        layout, "--date=raw", "--first-parent", "--reverse", tip, "^main"
    ):
        text = PICKED_FROM.sub("", message).encode(errors="surrogateescape")
        start = "" if stream else f"from {parents.split()[0]}\n"
        head = f"commit refs/stripped\nauthor {author}\ncommitter {committer}\ndata {len(text)}\n"
        stream += head.encode(errors="surrogateescape") + text + f'\n{start}M 040000 {tree} ""\n'.encode()
    git(project.fork, "fast-import", "--quiet", "--force", stdin=stream)
    return str(git(project.fork, "rev-parse", "refs/stripped"))


def states_of(known: set[str], entries: list[Any], merge_of: dict[str, str]) -> Counter[str]:
    """A commit of a merge that was picked in part has landed unless the entry names it as missing."""
    by_sha = {entry["sha"]: entry for entry in entries}
    states: Counter[str] = Counter()
    for sha in known & merge_of.keys():
        entry = by_sha[merge_of[sha]]
        missing = [part["sha"] for part in entry.get("missing_parts", ())]
        states["landed" if missing and sha != entry["sha"] and sha not in missing else entry["state"]] += 1
    return states


def summary(states: Counter[str]) -> str:
    return f"{states['pending']} of {states.total()} pending ({states['pending'] / states.total():.1%}); {dict(states)}"


def branches(systemd: Project, astropy: Project) -> Iterator[tuple[Project, str, str]]:
    for project, names in ((systemd, SYSTEMD_BRANCHES), (astropy, ASTROPY_BRANCHES)):
        for name in names:
            yield project, name, git(project.clone, "rev-parse", name)


def known_backports(systemd: Project, astropy: Project) -> None:
    total: Counter[str] = Counter()
    for project, name, tip in branches(systemd, astropy):
        known = by_authorship(project, tip) if project is systemd else by_branch_names(project, tip)
        states = states_of(known, project.entries(tip), project.merges(tip))
        print(f"{project.name} {name}: {summary(states)}", flush=True)
        total += states
    print(f"in all: {summary(total)}")


def hidden_hashes(systemd: Project) -> None:
    tip = git(systemd.clone, "rev-parse", SYSTEMD_BRANCHES[0])
    known, merge_of = by_picked_from_lines(systemd, tip), systemd.merges(tip)
    entries = systemd.entries(without_picked_from_lines(systemd, tip))
    print(f"systemd {SYSTEMD_BRANCHES[0]} without its hashes: {summary(states_of(known, entries, merge_of))}")
    picked = {merge_of[sha] for sha in known & merge_of.keys()}
    others = [entry for entry in entries if entry["state"] == "landed" and entry["sha"] not in picked]
    print(f"  landed, though no line named them: {[entry['sha'][:10] for entry in others]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systemd", type=Path, help="a clone of systemd/systemd-stable, with its branches")
    parser.add_argument("astropy", type=Path, help="a clone of astropy/astropy, with its branches")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        systemd = Project(Path(folder), "systemd", arguments.systemd)
        astropy = Project(Path(folder), "astropy", arguments.astropy)
        known_backports(systemd, astropy)
        hidden_hashes(systemd)


if __name__ == "__main__":
    main()
