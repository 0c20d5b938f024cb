"""An upstream and its fork on the test server, with a clone of the fork."""

import base64
import random
from pathlib import Path

from benchmarks import scratch
from reactor.model import pr_in_subject
from tests.support.github_server import TOKEN, GitHub
from tests.support.hosted import git
from tests.support.world import FORK, UPSTREAM

# The real fork has 2,973 files, of 53 MB.
FILES = 3000
_LINES_IN_ALL = 1_200_000


class Hosting:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # The contract is the tests' business; here its time would be counted as Reactor's.
        self.github = GitHub(folder / "github", checks_contract=False)
        self.upstream = self.github.create(UPSTREAM)
        self.fork = self.github.create(FORK)
        self.environment = {**self.github.environment(), "REACTOR_CACHE_DIR": str(folder / "cache")}

    def make_up(self, pulls: int, count: int = FILES) -> None:
        """A tree of Triton's size in `count` files, and upstream PRs that each change three files of their own."""
        chance = random.Random(0)
        files = {
            f"lib/part{n % 25}/unit{n % 12}/file{n}.cpp": "".join(
                f"  auto value{line} = compute({chance.getrandbits(48)});\n" for line in range(_LINES_IN_ALL // count)
            )
            for n in range(count)
        }
        self.upstream.commit(files, "Start")
        self.upstream.git("push", "-q", self.fork.path, "main")
        self.fork.commit({"FORK.md": "The fork's own file.\n"})
        paths = iter(chance.sample(sorted(files), 3 * pulls))
        for _ in range(pulls):
            edited = {path: files[path].replace("value7 =", "fixed7 =") for path in (next(paths) for _ in range(3))}
            self.upstream.land(edited, f"Fix {next(iter(edited))}", "Why it was wrong.")

    def borrow(self, fork: Path, upstream: Path, fork_at: str) -> None:
        """The real histories, with a merged PR for each upstream commit that names one."""
        scratch.borrow(self.upstream.path, upstream, main=scratch.UPSTREAM_TIP)
        scratch.borrow(self.fork.path, fork, main=fork_at)
        self.fork.branch("main", scratch.without_missing_files(self.fork.path, "main"))
        self.fork.issues.add(100_000)  # So that the fork's new numbers are not in its history.
        for line in self.upstream.git("log", "--first-parent", "--max-count=3000", "--format=%H %s").split("\n"):
            sha, _, subject = line.partition(" ")
            if number := pr_in_subject(subject):
                self.upstream.add_pull(subject, "topic", number, state="closed", merge_commit=sha, commits=[sha])

    def clone(self, name: str) -> Path:
        """A checkout that has fetched both, and whose git can push."""
        clone, url = self.folder / name, self.github.url
        git(self.folder, "init", "-q", "--initial-branch=main", clone)
        scratch.borrow(clone, self.fork.path, self.upstream.path, main=self.fork.tip())
        git(clone, "reset", "-q", "--hard")
        basic = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
        git(clone, "config", f"http.{url}/.extraHeader", f"Authorization: Basic {basic}")
        for remote, repository in (("origin", self.fork), ("source", self.upstream)):
            git(clone, "remote", "add", remote, f"{url}/{repository.slug}.git")
            git(clone, "update-ref", f"refs/remotes/{remote}/main", repository.tip())
        return clone

    def forget_pulls(self) -> None:
        self.fork.pulls.clear()
        for branch in set(self.fork.branches()) - {"main"}:
            self.fork.git("branch", "-D", branch)
