"""The writes that `decide` can ask for, and the one place that makes them. Nothing is decided here."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from fnmatch import fnmatchcase

from msgspec import Struct
from msgspec.structs import replace

from reactor.forge.protocol import Forge, ForgeError, NoDraftsError, PullRequest
from reactor.git.transport import BranchMovedError, PushRefusedError
from reactor.model import Branch, CommitId, Progress
from reactor.remotes.fork import Fork
from reactor.settings.schema import Settings
from reactor.storage import locked


class Reach(StrEnum):
    """How far a result has been published."""

    NOWHERE = "nowhere"
    LOCAL_BRANCH = "local-branch"
    PUSHED = "pushed"
    PULL_REQUEST = "pull-request"


class Push(Struct, frozen=True):
    """Sets a branch of the fork, but only if it still is at `expected`."""

    branch: Branch
    commit: CommitId
    expected: CommitId | None


class SetLocalBranch(Struct, frozen=True):
    branch: Branch
    commit: CommitId
    expected: CommitId | None


class DeleteBranch(Struct, frozen=True):
    """Deletes a branch of the fork, unless someone has moved it on from `expected`."""

    branch: Branch
    expected: CommitId


class SetStatus(Struct, frozen=True):
    commit: CommitId
    state: str
    description: str


class OpenPull(Struct, frozen=True):
    branch: Branch
    target: Branch
    title: str
    body: str
    draft: bool


# Each of the others names its PR by the branch, since an earlier write of the same list may have opened it.


class EditPull(Struct, frozen=True):
    branch: Branch
    title: str
    body: str


class SetDraft(Struct, frozen=True):
    branch: Branch
    draft: bool


class AddComment(Struct, frozen=True):
    """Adds a comment, unless the PR has the same one already."""

    branch: Branch
    text: str


class ClosePull(Struct, frozen=True):
    branch: Branch


class Supersede(Struct, frozen=True):
    """Closes a PR in favour of the one from another branch."""

    branch: Branch
    by: Branch


class AddExtras(Struct, frozen=True):
    """Adds the labels, people and milestone of the settings, where the PR lacks them."""

    branch: Branch
    upstream_labels: tuple[str, ...]


class EnableAutoMerge(Struct, frozen=True):
    branch: Branch
    method: str
    commit: CommitId


class DisableAutoMerge(Struct, frozen=True):
    branch: Branch
    # It is told in a comment, and not done again: after that, auto-merge is a person's own choice.
    once_because: str | None = None


PullWrite = EditPull | SetDraft | AddComment | ClosePull | Supersede | AddExtras | EnableAutoMerge | DisableAutoMerge
Write = Push | SetLocalBranch | DeleteBranch | SetStatus | OpenPull | PullWrite


class Writer:
    """Makes writes in order, and keeps track of the PRs that they change."""

    def __init__(self, fork: Fork, pulls: Iterable[PullRequest], settings: Settings, progress: Progress) -> None:
        #: By branch, as the writes so far have left them.
        self.pulls = {pull.head: pull for pull in pulls}
        self.opened: set[Branch] = set()
        #: What the forge refused, where the PR is of use without it.
        self.warnings: list[str] = []
        self._fork = fork
        self._settings = settings
        self._progress = progress

    def write(self, writes: Iterable[Write]) -> None:
        for write in writes:
            match write:
                case Push(branch, commit, expected):
                    self._progress(f"Pushing {branch}")
                    self._fork.push(branch, commit, expected)
                case SetLocalBranch(branch, commit, expected):
                    with locked(self._fork.repo.state_dir / "branches.lock"):
                        self._fork.repo.set_branch(branch, commit, expected)
                case DeleteBranch(branch, expected):
                    self._delete(branch, expected)
                case SetStatus():
                    self._set_status(write)
                case OpenPull():
                    self._open(write)
                case _:
                    self.pulls[write.branch] = self._changed(self.pulls[write.branch], write)

    @property
    def _forge(self) -> Forge:
        assert self._fork.forge
        return self._fork.forge

    def _changed(self, pull: PullRequest, write: PullWrite) -> PullRequest:
        match write:
            case EditPull(_, title, body):
                self._forge.edit_pull(pull.number, title=title, body=body)
                return replace(pull, title=title, body=body)
            case SetDraft(_, draft):
                return self._with_draft(pull, draft=draft)
            case ClosePull():
                self._forge.close_pull(pull.number)
                return replace(pull, is_open=False)
            case EnableAutoMerge(_, method, commit):
                with self._optional("switch auto-merge on"):
                    is_merged = self._forge.auto_merge(pull, method, commit)
                    return replace(pull, merged=is_merged, is_open=not is_merged, auto_merge=not is_merged)
            case DisableAutoMerge(_, because):
                return self._without_auto_merge(pull, because)
            case AddComment(_, text):
                self._comment(pull, text)
            case Supersede(_, by):
                with suppress(ForgeError):  # The schedule closes it later, once the change has arrived.
                    self._comment(pull, f"Superseded by #{self.pulls[by].number}.")
                    self._forge.close_pull(pull.number)
            case AddExtras(_, upstream_labels):
                self._add_extras(pull, upstream_labels)
        return pull

    def _delete(self, branch: Branch, expected: CommitId) -> None:
        try:
            with suppress(BranchMovedError):  # Someone has a use for it.
                self._fork.push(branch, None, expected)
        except PushRefusedError as error:
            self.warnings.append(f"The branch {branch} was not deleted. {error.message}")

    def _open(self, write: OpenPull) -> None:
        self._progress("Opening the pull request")
        fields = (write.branch, write.target, write.title, write.body)
        try:
            pull, is_new = self._forge.create_pull(*fields, draft=write.draft)
        except NoDraftsError:
            self._warn_of_no_drafts()
            pull, is_new = self._forge.create_pull(*fields, draft=False)
        self.pulls[write.branch] = pull
        if is_new:
            self.opened.add(write.branch)

    def _with_draft(self, pull: PullRequest, *, draft: bool) -> PullRequest:
        try:
            self._forge.set_draft(pull, draft)
        except NoDraftsError:
            self._warn_of_no_drafts()
            return pull
        return replace(pull, draft=draft)

    def _warn_of_no_drafts(self) -> None:
        self.warnings.append("This repository has no draft PRs, so the PR is open although it is not ready.")

    def _without_auto_merge(self, pull: PullRequest, because: str | None) -> PullRequest:
        if because and self._has_comment(pull, because):
            return pull
        self._forge.disable_auto_merge(pull)
        if because:
            self._forge.add_comment(pull.number, because)
        return replace(pull, auto_merge=False)

    def _comment(self, pull: PullRequest, text: str) -> None:
        if not self._has_comment(pull, text):
            self._forge.add_comment(pull.number, text)

    def _has_comment(self, pull: PullRequest, text: str) -> bool:
        return any(comment.body.strip() == text.strip() for comment in self._forge.comments(pull.number))

    def _set_status(self, status: SetStatus) -> None:
        try:
            self._forge.set_status(status.commit, status.state, status.description)
        except ForgeError as error:
            if error.code not in ("permission", "not-found"):
                raise
            self.warnings.append("The commit status was not set: the token needs `statuses: write`.")

    def _add_extras(self, pull: PullRequest, upstream_labels: Iterable[str]) -> None:
        forge, settings = self._forge, self._settings.pull_request
        # A copied trigger label would have the backport backported in its turn.
        copied = (
            label
            for label in upstream_labels
            if not self._settings.target_of_label(label)
            and any(fnmatchcase(label, each) for each in settings.copy_labels)
        )
        if labels := [label for label in dict.fromkeys((*settings.labels, *copied)) if label not in pull.labels]:
            with self._optional("add the labels"):
                forge.add_labels(pull.number, labels)
        if settings.assignees and not pull.assignees:
            with self._optional("add the assignees"):
                assigned = {login.lower() for login in forge.add_assignees(pull.number, settings.assignees)}
                dropped = (login for login in settings.assignees if login.lower() not in assigned)
                self.warnings += (f"The forge did not assign {login}." for login in dropped)
        if settings.milestone and not pull.has_milestone:
            with self._optional("set the milestone"):
                forge.set_milestone(pull.number, settings.milestone)
        # One by one, since a single name that GitHub refuses would fail them all.
        for reviewer in settings.reviewers if pull.head in self.opened else ():
            with self._optional(f"ask {reviewer} for a review"):
                forge.request_review(pull.number, reviewer)

    @contextmanager
    def _optional(self, what: str) -> Iterator[None]:
        try:
            yield
        except ForgeError as error:
            self.warnings.append(f"Could not {what}: {error.message}")
