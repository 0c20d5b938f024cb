"""What is true, as git and the server show it. Nothing here asks Reactor."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.hosted import git

TOKEN = re.compile(r"token-\w+-\d+")
CI_CHECKS = ("build", "lit")
LEAK = "leaked.txt"
# The branches that a rebase goes to. Only its own promise looks at them.
STAGING = "staging"
CLAIM = re.compile(r"^Reactor (?:Backport|Cherry-pick) Revision: ([0-9a-f]{40})", re.MULTILINE)


@dataclass(eq=False)
class Change:
    """One upstream PR. Times are numbers of steps."""

    number: int
    # For each commit, oldest first, the files that it writes, with None for one that it deletes.
    edits: list[dict]
    # Those of upstream's first-parent history: one for each edit, or one for all.
    commits: list[str] = field(default_factory=list)
    # The files that only this change adds. A revert has none.
    own_files: tuple[str, ...] = ()
    # The change that it follows up, reverts or relands.
    parent: "Change | None" = None
    kind: str = "clean"
    method: str = "squash"
    was_reverted: bool = False
    # A person has deferred or refused it at a stop, which counts once their PR is merged.
    may_be_decided: bool = False
    # It came by the PR of a bisection's step, which names no pick. So the ledger knows it only by its patch.
    came_unnamed: bool = False
    # It landed without one of its own files, and a back-out then removed another of its files.
    lost_its_rest: bool = False
    # Why it is not wanted, if it is not: the time of each decision, back-out or loss upstream.
    objections: dict[str, int] = field(default_factory=dict)

    @property
    def breaks_the_check(self):
        return any(path.startswith("broken/") and text for edit in self.edits for path, text in edit.items())

    def __repr__(self):
        return f"#{self.number}"


@dataclass(frozen=True)
class PullView:
    number: int
    branch: str
    head: str
    # What it is to be merged into, or where it forked if it has been merged.
    base: str = field(compare=False)
    body: str
    is_open: bool
    is_merged: bool
    is_draft: bool
    auto_merges: bool

    def __str__(self):
        kind = "merge" if self.is_merge else "bundle" if "/bundle-" in self.branch else "PR"
        return f"the {'draft' if self.is_draft else 'ready'} {kind} {self.number} ({self.branch})"

    @property
    def is_merge(self):
        return "/merge-" in self.stands_for

    @property
    def stands_for(self):
        """Its branch. For a PR that only carries the probes of a bisection, that of the PR which is bisected."""
        return self.branch.replace("/probe-", "/")

    @property
    def is_probe(self):
        return self.stands_for != self.branch


@dataclass(frozen=True)
class View:
    """The fork at one moment."""

    main: str
    branches: dict[str, str]
    pulls: dict[int, PullView]
    # The commits on which Reactor's own status is a success.
    passes: frozenset[str] = frozenset()

    @property
    def open_pulls(self):
        return [pull for pull in self.pulls.values() if pull.is_open]


class Oracle:
    def __init__(self, fork):
        self.changes = []
        # From each hash that upstream ever had to its change, and the edits that it makes.
        self.commits = {}
        self._fork = fork
        self._answers = {}
        self._files = {}

    def add(self, change):
        if change not in self.changes:
            self.changes.append(change)
        is_one = len(change.commits) == 1
        for index, sha in enumerate(change.commits):
            self.commits[sha] = change, change.edits if is_one else [change.edits[index]]

    def change(self, number):
        return next(change for change in self.changes if change.number == number)

    def look(self):
        branches = {name: sha for name, sha in self._branches().items() if STAGING not in name}
        pulls = {
            number: PullView(
                number=number,
                branch=pull.head,
                head=branches[pull.head] if pull.state == "open" and pull.head in branches else pull.head_sha,
                base=pull.fork_point or branches["main"],
                body=pull.body or "",
                # GitHub closes a PR whose branch is deleted.
                is_open=pull.state == "open" and pull.head in branches,
                is_merged=bool(pull.merge_commit),
                is_draft=pull.draft,
                auto_merges=bool(pull.auto_merge),
            )
            for number, pull in self._fork.pulls.items()
            if pull.base == "main"
        }
        passes = frozenset(sha for sha, state in self._fork.statuses.items() if state == "success")
        passes -= {sha for sha in passes if "Reactor-Rebased-From" in self.ask("log", "-1", "--format=%B", sha)}
        return View(branches.pop("main"), branches, pulls, passes)

    def _branches(self):
        """Read without a process. The server may still be deleting one, for a Reactor that was killed."""
        heads, branches = self._fork.path / "refs/heads", {}
        for folder, _, names in os.walk(heads):
            for ref in (Path(folder, name) for name in names if not name.endswith(".lock")):
                with suppress(FileNotFoundError):
                    branches[str(ref.relative_to(heads))] = ref.read_text().strip()
        return branches

    def ask(self, *arguments):
        """git's answer, which is kept: name commits by their hashes."""
        if arguments not in self._answers:
            self._answers[arguments] = self._fork.git(*arguments, check=False)
        return self._answers[arguments]

    def files(self, commit):
        if commit not in self._files:
            files = self._files[commit] = {}
            for line in self._fork.git("grep", "-z", "", commit).split("\n"):
                name, _, text = line.partition("\0")
                path = name.partition(":")[2]
                files[path] = f"{files.get(path, '')}{text}\n"
        return self._files[commit]

    def is_broken(self, commit):
        return any(path.startswith("broken/") for path in self.files(commit))

    def history(self, commit):
        return self.ask("rev-list", commit).split()

    def tokens(self, commit):
        return set(TOKEN.findall("".join(self.files(commit).values())))

    def tokens_on_the_way(self, main, head):
        """Also those that a later commit undoes, as the probe of a bisection does."""
        return set(TOKEN.findall(self.ask("log", "-p", "-m", "--format=", f"{main}..{head}")))

    def was_removed(self, path):
        """Whether the target had the file, and a commit of its own has taken that out."""
        tip = self._fork.tip()
        return path not in self.files(tip) and bool(self.ask("rev-list", "-1", "--full-history", tip, "--", path))

    def holds(self, commit, change):
        return bool(change.own_files) and all(path in self.files(commit) for path in change.own_files)

    def brings(self, pull):
        """The changes of which the PR would add a file to the target. A reland answers for what it restores."""
        new = self.files(pull.head).keys() - self.files(pull.base).keys()
        if new:
            new -= self.files(self.ask("merge-base", pull.base, pull.head)).keys()
        found = [change for change in self.changes if new.intersection(change.own_files)]
        relanded = [change.parent for change in found if change.kind == "reland"]
        return [change for change in found if change not in relanded]

    def claims(self, pull):
        """The upstream commits that a PR says it holds, oldest first: by its revision lines, or by merging them."""
        claimed = set(CLAIM.findall(pull.body))
        if pull.is_merge and not pull.is_probe:
            claimed |= set(self.history(pull.head)) - set(self.history(pull.base))
        return [sha for sha in self.commits if sha in claimed]


def tokens_in_clone(clone, places):
    """What a person can still find: in a file or folder that Reactor has named, a stash or a local branch."""
    files = [path for place in places for path in (place, *place.rglob("*")) if path.is_file()]
    text = "".join(path.read_text(errors="replace") for path in files)
    stashes = git(clone, "stash", "list", "--format=%H").split()
    return set(TOKEN.findall(text + git(clone, "log", "-p", "-m", "--format=", "--branches", *stashes)))
