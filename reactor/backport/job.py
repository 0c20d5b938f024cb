"""One planned PR. It holds all that the later stages need, so they can run on a machine with no token."""

from msgspec import Struct, field

from reactor.backport.request import Options
from reactor.forge.protocol import PullRequest
from reactor.model import Change, Commit
from reactor.remotes.fork import BRANCH_PREFIX


class Job(Struct, frozen=True):
    target: str
    base: str
    base_tree: str
    branch: str
    changes: tuple[Change, ...]
    options: Options
    in_order: bool = False
    source: str | None = None
    # By upstream commit: why the target has it already.
    present: dict[str, str] = field(default_factory=dict)
    # By upstream commit: what keeps it from the target, such as "#12, which is deferred".
    held: dict[str, str] = field(default_factory=dict)
    # By upstream commit: the later one that reverts it.
    reverts: dict[str, Commit] = field(default_factory=dict)
    needs: tuple[Commit, ...] = ()
    warnings: tuple[str, ...] = ()
    # An open bundle that holds these picks already.
    covered_by: PullRequest | None = None

    @property
    def asked(self) -> list[Change]:
        return [change for change in self.changes if not change.prerequisite]

    @property
    def commits(self) -> list[Commit]:
        return [commit for change in self.changes for commit in change.commits]

    @property
    def unmet_needs(self) -> list[Commit]:
        return [commit for commit in self.needs if commit not in self.commits]

    @property
    def is_bundle(self) -> bool:
        return self.options.bundle or len(self.changes) > 1

    @property
    def command(self) -> str:
        if self.in_order:
            return f"reactor cherrypick --num-commits {len(self.changes)}"
        numbers = ",".join(str(change.pr) for change in self.asked if change.pr)
        words = ["reactor backport", *([f"--pr {numbers}"] if numbers else [])]
        words += [change.selector for change in self.asked if not change.pr]
        words += ["--bundle"] * self.options.bundle + ["--with-deps"] * (len(self.asked) < len(self.changes))
        return " ".join(words)


def short_name(change: Change) -> str:
    return f"pr-{change.pr}" if change.pr else change.sha[:12]


def branch_name(target: str, name: str) -> str:
    return f"{BRANCH_PREFIX}{target}/{name}"
