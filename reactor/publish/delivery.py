"""Gets commits to the fork as a branch and a PR. Each step looks first, so a run can always be repeated."""

import re
from collections.abc import Callable, Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from reactor.errors import ReactorError
from reactor.forge.protocol import Forge, ForgeError, NoDraftsError, PullRequest
from reactor.git.committing import Committer
from reactor.git.transport import BranchMovedError
from reactor.model import Branch, Commit, CommitId, Progress
from reactor.plan.branches import OwnBranch, local_branch, published_branch, read_branch
from reactor.plan.marker import marker_in
from reactor.plan.request import Options
from reactor.publish.commits import is_resolved_by_hand
from reactor.publish.edits import updated_text
from reactor.publish.extras import add_extras
from reactor.publish.pull_text import PullText
from reactor.remotes.fork import Fork
from reactor.render.revisions import is_sealed, revisions_in, unsealed_text
from reactor.settings.schema import PullRequests
from reactor.storage import locked

_PUSH_ATTEMPTS = 4
_RECORDED_COMMAND = re.compile(r"^reactor (?:backport|cherrypick|merge)\b.*$", re.MULTILINE)


class Reach(StrEnum):
    NOWHERE = "nowhere"
    LOCAL_BRANCH = "local-branch"
    PUSHED = "pushed"
    PULL_REQUEST = "pull-request"


class CommitStatus(Struct, frozen=True):
    state: str
    description: str


class Proposal(Struct, frozen=True, kw_only=True):
    target: Branch
    base: CommitId
    branch: Branch
    commits: tuple[CommitId, ...]
    text: PullText
    draft: bool = False
    status: CommitStatus | None = None
    upstream_labels: tuple[str, ...] = ()
    # The method, if it is to merge by itself.
    auto_merge: str | None = None
    # This run tested nothing, so it has nothing to add to a PR whose commits stay the same.
    defers_to_earlier_run: bool = False
    # The PR that was open when the run was planned.
    expected_pull: int | None = None
    # A tip that is not sealed, and whose work the run carries on.
    replaces: CommitId | None = None
    # The branch's tip as the run read it, and the upstream commits whose resolution by hand the run carries.
    read_tip: CommitId | None = None
    by_hand: frozenset[str] = frozenset()


class Delivery(Struct, frozen=True):
    reach: Reach = Reach.NOWHERE
    commit: CommitId | None = None
    pull: PullRequest | None = None
    created: bool = False
    warnings: tuple[str, ...] = ()


class Deliverer:
    def __init__(self, fork: Fork, committer: Committer, settings: PullRequests, progress: Progress) -> None:
        self._fork = fork
        self._committer = committer
        self._settings = settings
        self._progress = progress

    def deliver(self, proposal: Proposal, options: Options) -> Delivery:
        fork = self._fork
        if options.dry_run:
            return Delivery(Reach.NOWHERE, proposal.commits[-1])
        if options.no_submit or fork.transport is None:
            return Delivery(Reach.LOCAL_BRANCH, self._set_local_branch(proposal))
        if fork.forge is None:
            no_token = fork.no_token_error()
            warnings = (f"No PR was opened. {no_token.message}",) if no_token else ()
            return Delivery(Reach.PUSHED, self._push(proposal, lambda: None)[0], warnings=warnings)
        return self._open_pull(fork.forge, proposal)

    def _open_pull(self, forge: Forge, proposal: Proposal) -> Delivery:
        pull = forge.open_pull_from(proposal.branch)
        if pull is None and proposal.expected_pull:
            ended = f"#{proposal.expected_pull} was closed or merged meanwhile, so nothing was published."
            return Delivery(Reach.NOWHERE, proposal.commits[-1], warnings=(ended,))
        if pull and pull.base != proposal.target:
            raise ReactorError(
                "branch-has-work",
                f"A person has turned {pull.url} towards {pull.base}, so Reactor leaves it as it is.",
                remedy=f"Close it, or change its base back to {proposal.target}.",
            )
        writer = _PullWriter(forge, proposal, pull)

        def before_moving() -> None:
            if pull:
                _refuse_to_drop_resolutions(published_branch(self._fork, proposal.branch, proposal.base), proposal)
            writer.hold_back()

        tip, has_moved = self._push(proposal, before_moving)
        if pull is None:
            self._progress("Opening the pull request")
        pull, created = writer.write(tip, has_moved=has_moved)
        warnings = writer.warnings + add_extras(forge, self._settings, pull, proposal.upstream_labels, is_new=created)
        if proposal.auto_merge and not pull.draft and not pull.auto_merge:
            try:
                is_merged = forge.auto_merge(pull, proposal.auto_merge, tip)
                pull = replace(pull, merged=is_merged, is_open=not is_merged, auto_merge=not is_merged)
            except ForgeError as error:
                warnings.append(f"Could not switch auto-merge on: {error.message}")
        return Delivery(Reach.PULL_REQUEST, tip, pull, created, tuple(warnings))

    def _set_local_branch(self, proposal: Proposal) -> CommitId:
        repo = self._fork.repo
        with locked(repo.state_dir / "branches.lock"):
            tip = self._fork.local_branches().get(proposal.branch)
            if tip and self._can_stay(proposal, tip):
                return CommitId(tip)
            _refuse_to_drop_resolutions(local_branch(self._fork, proposal.branch, proposal.base), proposal)
            repo.set_branch(proposal.branch, proposal.commits[-1], tip)
        return proposal.commits[-1]

    def _push(self, proposal: Proposal, before_moving: Callable[[], None]) -> tuple[CommitId, bool]:
        """The branch's tip afterwards, and whether this moved it."""
        fork = self._fork
        attempts = _PUSH_ATTEMPTS
        while True:
            tip = fork.tips([proposal.branch]).get(proposal.branch)
            if tip and self._can_stay(proposal, tip):
                return CommitId(tip), False
            before_moving()
            self._progress(f"Pushing {proposal.branch}")
            try:
                fork.push(proposal.branch, proposal.commits[-1], tip)
            except BranchMovedError:
                attempts -= 1
                if not attempts:
                    raise
                fork.look_again()
            else:
                return proposal.commits[-1], True

    def _can_stay(self, proposal: Proposal, tip: str) -> bool:
        """Whether the branch says the same already. If it does not, and a person's work is on it, this raises."""
        if tip == proposal.commits[-1]:
            return True
        repo = self._fork.repo
        theirs = repo.log("--reverse", "--first-parent", f"--max-count={len(proposal.commits)}", tip)
        is_same = theirs[0].parents[:1] == (proposal.base,) and _content(theirs) == _content(
            repo.commits(proposal.commits)
        )
        if is_same and self._committer.would_accept(tip):
            return True
        if tip != proposal.replaces:
            read_branch(repo, proposal.branch, tip, proposal.base).refuse_if_touched()
        return False


def _refuse_to_drop_resolutions(branch: OwnBranch | None, proposal: Proposal) -> None:
    """A person may also have worked on the branch, in another clone, since this run read it."""
    if branch is None or branch.tip.sha == proposal.replaces:
        return
    known = proposal.by_hand if branch.tip.sha == proposal.read_tip else frozenset()
    for commit in filter(is_resolved_by_hand, branch.commits):
        holds = {*commit.parents[1:], *(each.sha for each in revisions_in(commit.message) if each.is_pick)}
        if holds and not holds & known:
            raise ReactorError(
                "branch-has-work",
                f"{branch.name} holds a resolution by hand ({commit.sha[:12]}) that this run would drop, "
                "so Reactor leaves it as it is.",
                remedy="Run again if it is new. Else merge the branch first, or delete it to start over.",
            )


def _content(commits: Sequence[Commit]) -> list[tuple[object, ...]]:
    """Two commands that name one source in two ways make the same commits."""
    return [
        (commit.tree, commit.parents[1:], _RECORDED_COMMAND.sub("", unsealed_text(commit)), is_sealed(commit))
        for commit in commits
    ]


class _PullWriter:
    """Opens one PR, or brings it up to date."""

    def __init__(self, forge: Forge, proposal: Proposal, pull: PullRequest | None) -> None:
        self.warnings: list[str] = []
        self._forge = forge
        self._proposal = proposal
        self._pull = pull
        earlier = marker_in(pull.body) if pull else None
        self._is_held_by_a_person = bool(pull and pull.draft and earlier and not earlier.draft)

    def hold_back(self) -> None:
        """A PR must not be able to merge while it gets other commits or a worse result."""
        pull = self._pull
        if pull and pull.auto_merge:
            self._forge.disable_auto_merge(pull)
            pull = self._pull = replace(pull, auto_merge=False)
        if pull and self._proposal.draft and not pull.draft:
            self._pull = self._with_draft(pull, draft=True)

    def write(self, tip: CommitId, *, has_moved: bool) -> tuple[PullRequest, bool]:
        """The PR, and whether it is new."""
        if self._pull is None:
            # The status goes first: a PR that exists is then known to have it.
            self._set_status(tip)
            return self._create()
        if has_moved or self._is_outdated(self._pull):
            if self._proposal.draft or not self._proposal.auto_merge:
                self.hold_back()
            self._set_status(tip)
            self._pull = self._update(self._pull)
        return self._pull, False

    def _is_outdated(self, pull: PullRequest) -> bool:
        theirs, ours = marker_in(pull.body), self._proposal.text.marker
        if theirs is None or theirs.digest == ours.digest:
            return False
        return not (self._proposal.defers_to_earlier_run and theirs.state == ours.state)

    def _create(self) -> tuple[PullRequest, bool]:
        proposal = self._proposal
        fields = (proposal.branch, proposal.target, proposal.text.title, proposal.text.body)
        try:
            return self._forge.create_pull(*fields, draft=proposal.draft)
        except NoDraftsError:
            self._warn_of_no_drafts()
            return self._forge.create_pull(*fields, draft=False)

    def _update(self, pull: PullRequest) -> PullRequest:
        earlier, text = marker_in(pull.body), self._proposal.text
        if self._is_held_by_a_person:
            text = text.with_marker(replace(text.marker, draft=False))
        elif pull.draft and not self._proposal.draft:
            pull = self._with_draft(pull, draft=False)
        update = updated_text(pull, earlier, text)
        if update.comment:
            self._forge.add_comment(pull.number, update.comment)
        # Last, because the digest in the body says that all is done.
        self._forge.edit_pull(pull.number, title=update.title, body=update.body)
        return replace(pull, title=update.title, body=update.body)

    def _with_draft(self, pull: PullRequest, *, draft: bool) -> PullRequest:
        try:
            self._forge.set_draft(pull, draft)
        except NoDraftsError:
            self._warn_of_no_drafts()
            return pull
        return replace(pull, draft=draft)

    def _warn_of_no_drafts(self) -> None:
        warning = "This repository has no draft PRs, so the PR is open although it is not ready."
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _set_status(self, tip: CommitId) -> None:
        status = self._proposal.status
        try:
            if status:
                self._forge.set_status(tip, status.state, status.description)
        except ForgeError as error:
            if error.code not in ("permission", "not-found"):
                raise
            self.warnings.append("The commit status was not set: the token needs `statuses: write`.")
