"""Gets commits to the fork as a branch and a PR. Each step looks first, so a run can always be repeated."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reactor.backport.branches import BranchUpdate
from reactor.backport.marker import marker_in
from reactor.backport.pull_extras import add_extras
from reactor.backport.pull_text import PullText
from reactor.backport.request import Options
from reactor.forge.protocol import Forge, ForgeError, PullRequest
from reactor.workspace import Workspace

Reach = Literal["nowhere", "local-branch", "pushed", "pull-request"]


class Proposal(Struct, frozen=True):
    target: str
    base: str
    branch: str
    commits: tuple[str, ...]
    text: PullText
    draft: bool = False
    # The commit status: its state and description.
    status: tuple[str, str] | None = None
    upstream_labels: tuple[str, ...] = ()
    may_auto_merge: bool = False
    # This run tested nothing, so it has nothing to add to a PR whose commits stay the same.
    defers_to_earlier_run: bool = False
    own_tip: str | None = None


class Delivery(Struct, frozen=True):
    reach: Reach = "nowhere"
    commit: str | None = None
    pull: PullRequest | None = None
    created: bool = False
    warnings: tuple[str, ...] = ()


def deliver(workspace: Workspace, proposal: Proposal, options: Options) -> Delivery:
    fork = workspace.fork
    update = BranchUpdate(workspace, proposal.branch, proposal.base, proposal.commits, proposal.own_tip)
    if options.dry_run:
        return Delivery("nowhere", proposal.commits[-1])
    if options.no_submit or fork.transport is None:
        return Delivery("local-branch", update.locally())
    if fork.forge is None:
        on_github = fork.project is not None and fork.project.is_on_our_server
        warnings = ("No PR was opened, because there is no token. Set GITHUB_TOKEN and run again.",) * on_github
        return Delivery("pushed", update.push(lambda: None)[0], warnings=warnings)
    return _GitHubDelivery(workspace, fork.forge, proposal).run(update)


class _GitHubDelivery:
    def __init__(self, workspace: Workspace, github: Forge, proposal: Proposal) -> None:
        self._workspace = workspace
        self._github = github
        self._proposal = proposal
        self._pull = github.open_pull_from(proposal.branch)
        self._warnings: list[str] = []

    def run(self, update: BranchUpdate) -> Delivery:
        proposal = self._proposal
        tip, moved = update.push(self._hold_back)
        created = False
        if self._pull is None:
            # The status goes first: a PR that exists is then known to have it.
            self._set_status(tip)
            self._workspace.progress("Opening the pull request")
            self._pull, created = self._create()
        elif moved or self._is_outdated(self._pull):
            self._hold_back()
            self._set_status(tip)
            self._update(self._pull)
        self._warnings += add_extras(
            self._workspace, self._pull, proposal.upstream_labels, created, proposal.may_auto_merge
        )
        return Delivery("pull-request", tip, self._pull, created, tuple(self._warnings))

    def _is_outdated(self, pull: PullRequest) -> bool:
        theirs, ours = marker_in(pull.body), marker_in(self._proposal.text.body)
        if theirs is None or ours is None or theirs.digest == ours.digest:
            return False
        return not (self._proposal.defers_to_earlier_run and theirs.state == ours.state)

    def _hold_back(self) -> None:
        """A PR must not be able to merge while it gets a worse result."""
        pull = self._pull
        if pull and pull.auto_merge and not self._proposal.may_auto_merge:
            self._github.disable_auto_merge(pull)
            pull = self._pull = replace(pull, auto_merge=False)
        if pull and self._proposal.draft and not pull.draft:
            self._set_draft(pull, True)

    def _create(self) -> tuple[PullRequest, bool]:
        proposal = self._proposal
        fields = (proposal.branch, proposal.target, proposal.text.title, proposal.text.body)
        try:
            return self._github.create_pull(*fields, draft=proposal.draft)
        except ForgeError as error:
            if not (proposal.draft and "Draft pull requests are not supported" in error.message):
                raise
        self._warnings.append("This repository has no draft PRs, so the PR is open although it is not ready.")
        return self._github.create_pull(*fields, draft=False)

    def _update(self, pull: PullRequest) -> None:
        earlier = marker_in(pull.body)
        if pull.draft and not self._proposal.draft and (earlier is None or earlier.draft):
            self._set_draft(pull, False)
        # Last, because the digest in the body says that all is done.
        self._github.edit_pull(pull.number, title=self._proposal.text.title, body=self._proposal.text.body)

    def _set_draft(self, pull: PullRequest, draft: bool) -> None:
        self._github.set_draft(pull, draft)
        self._pull = replace(pull, draft=draft)

    def _set_status(self, tip: str) -> None:
        try:
            if self._proposal.status:
                self._github.set_status(tip, *self._proposal.status)
        except ForgeError as error:
            if error.code not in ("permission", "not-found"):
                raise
            self._warnings.append("The commit status was not set: the token needs `statuses: write`.")
