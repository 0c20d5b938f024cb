"""Makes requests: from what a person names, from the ledger, and from the marker of an open PR."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from reactor.engine.observe import Observer
from reactor.errors import UsageError
from reactor.git.repo import check_branch_name
from reactor.ledger.entry import Entry
from reactor.model import Branch, Change, CommitId, State
from reactor.plan.choosing import CatchUp, changes_named, next_changes, waiting_entries, whole_changes
from reactor.plan.request import (
    MergeUpstream,
    Options,
    Origin,
    Policy,
    Request,
    Tips,
    check_count,
    check_note,
    pr_numbers,
)
from reactor.pulls.read import BranchKind, OurPull, branch_name, short_name
from reactor.render.commands import for_the_record
from reactor.resolve.automatic import RuleCache
from reactor.workspace import Target, Workspace

T = TypeVar("T")


class Requests:
    """Everything is looked up here, before any run starts, so that one bad argument changes nothing."""

    def __init__(self, workspace: Workspace, observer: Observer, rules: RuleCache) -> None:
        self._workspace = workspace
        self._observer = observer
        self._rules = rules

    def new(
        self,
        target: Target,
        policy: Policy,
        changes: Sequence[Change],
        options: Options,
        origin: Origin = Origin.COMMAND,
    ) -> Request:
        check_note(options.note)
        return Request(
            target=target.name,
            policy=policy,
            origin=origin,
            changes=tuple(changes),
            asked_at=self._observer.tips(target),
            options=options,
            source=target.own_branch,
            recorded_flags=for_the_record(target.flags),
        )

    def named(
        self, targets: Sequence[Target], prs: Sequence[str], hashes: Sequence[str], options: Options, *, bundle: bool
    ) -> list[Request]:
        """For each target, one request for each change, or with `bundle`, one for all."""
        requests: list[Request] = []
        changes: list[Change] = []
        for earlier, target in zip([None, *targets], targets, strict=False):
            if earlier is None or _look_up_key(earlier) != _look_up_key(target):
                changes = changes_of(target, prs, hashes)
            groups = [changes] if bundle else [[change] for change in changes]
            requests += (self.new(target, Policy.BUNDLE if bundle else Policy.WHOLE, each, options) for each in groups)
        return requests

    def single(self, target: Target, change: Change, options: Options) -> Request:
        """One change, with the options of its open PR, which may have been asked for in another clone."""
        request = self.new(target, Policy.WHOLE, [change], options)
        marker = self._observer.pulls.at(target.name, branch_name(target.name, short_name(change))).marker
        return replace(request, options=marker.options(options)) if marker else request

    def backout(self, target: Target, prs: Sequence[str], hashes: Sequence[str], options: Options) -> Request:
        """`options.note` is the reason."""
        reason = " ".join((options.note or "").split())
        check_note(reason, "--reason")
        if not reason:
            raise UsageError("no-reason", "A back-out needs its reason.", remedy="Give one with --reason.")
        request = self.new(target, Policy.BACKOUT, changes_of(target, prs, hashes), replace(options, note=reason))
        ledger = self._observer.ledger(target, request.commits)
        for change in request.changes:
            states = [ledger.entry(commit).state for commit in change.commits]
            if State.LANDED not in states and State.REVERTED not in states:
                cause = f"{change.name} has not landed on {target.name}: it is {states[0]}."
                raise UsageError("not-landed", cause, remedy="To keep it out, use `reactor wont-port`.")
        return request

    def catch_up(self, target: Target, asked: CatchUp, options: Options) -> Request:
        entries = waiting_entries(self._observer.ledger(target), from_frontier=asked.from_frontier)
        self._workspace.progress(f"Choosing the next commits for {target.name}")
        return self.new(target, Policy.CATCH_UP, self.next_changes(target, entries, asked, options), options)

    def next_changes(self, target: Target, entries: Sequence[Entry], asked: CatchUp, options: Options) -> list[Change]:
        ledger = self._observer.ledger(target)
        if asked.until:
            end = target.source.upstream.revision(asked.until).sha
            later = set(target.fork.repo.shas("--first-parent", ledger.upstream_tip, f"^{end}"))
            entries = [entry for entry in entries if entry.commit.sha not in later]
            asked = replace(asked, count=len(entries))
        check_count(asked.count)
        return next_changes(ledger, entries, asked, self._rules if options.resolve else None)

    def merge(self, target: Target, asked: MergeUpstream, options: Options, origin: Origin = Origin.COMMAND) -> Request:
        upstream = target.source.upstream
        goal = upstream.revision(asked.to).sha if asked.to else upstream.tip
        request = replace(self.new(target, Policy.MERGE, (), options, origin), merge=replace(asked, to=goal))
        request = self._with_reverts(request, asked.revert)
        if unmerged := set(pr_numbers(asked.revert, upstream.project)) - {each.pr for each in request.changes}:
            raise UsageError("bad-pr", f"#{min(unmerged)} is not part of this merge, so it cannot be reverted.")
        return request

    def rebase(self, source: str, name: str, onto: str | None, options: Options) -> Request:
        """A target that does not exist is made at `onto`. A rehearsal only assumes it."""
        fork, upstream = self._workspace.fork, self._workspace.target(source).source.upstream
        fork.tip(source)
        if source == name:
            remedy = "Give --target a new branch. The PR tells how to move the old one there afterwards."
            raise UsageError("usage", "A rebase never moves the branch that it comes from.", remedy=remedy)
        start = upstream.revision(onto).sha if onto else upstream.tip
        if fork.repo.merge_base(fork.tip(source), upstream.tip) is None:
            cause = f"{source} shares no history with {upstream.name}, so its own commits cannot be told."
            raise UsageError("unrelated-histories", cause, remedy="Check --upstream.")
        if check_branch_name(name) not in fork.listing.branches:
            (fork.assume if options.is_rehearsal else fork.create)(Branch(name), start)
        elif onto and not fork.repo.is_ancestor(start, fork.tip(name)):
            remedy = "Leave --onto out to use it as it is, or give --target a new branch."
            raise UsageError("usage", f"{name} exists already, and does not hold {onto}.", remedy=remedy)
        return self.new(self._workspace.target(name, Branch(source), is_rebase=True), Policy.REBASE, (), options)

    def again(self, ours: OurPull, origin: Origin, options: Options, more: Sequence[str] = ()) -> Request | None:
        """What asks for an open PR again, with `more` changes. None for a PR that picks nothing, as a decision's."""
        marker, pull = ours.marker, ours.pull
        if marker is None or pull is None or not marker.asks_for_something:
            return None
        target = self._workspace.target_of_pull(pull.base, marker)
        later = tuple(each for each in marker.later if each not in more)
        request = replace(
            self.new(target, marker.policy, (), marker.options(options), origin),
            merge=marker.merge,
            lease=ours.lease,
            later=later,
            is_unfinished=marker.is_unfinished,
        )
        if asked_at := marker.asked_at or (ours.base and Tips(ours.base)):
            request = replace(request, asked_at=asked_at)
        if marker.merge:
            return self._with_reverts(request, marker.merge.revert)
        if marker.rebase:
            # If that branch is gone, the error belongs to this one PR, and must not wait for the run.
            target.fork.tip(str(marker.source))
            return request
        # Only its whole hash fetches a commit that is not on upstream's branch.
        whole = {revision.sha[:12]: revision.sha for revision in ours.revisions}
        request = self._with_changes(request, [whole.get(each, each) for each in (*marker.references, *more)])
        # The marker does not say which upstream its numbers belong to.
        if ours.picks and ours.picks.isdisjoint(commit.sha for commit in request.commits):
            raise UsageError(
                "other-upstream",
                f"{ours.branch} holds commits that {target.source.upstream.name} does not have under those numbers.",
                remedy="Run the command that its commit message gives.",
            )
        return request

    def extension(self, target: Target, asked: CatchUp, options: Options) -> tuple[Request, list[Change]] | None:
        """The open catch-up with its next changes, and those changes. None where the target has no such PR.

        With neither a count nor an end, one that was published half-way takes its rest.
        """
        bundles = sorted(self._open_bundles(target), key=lambda each: not (each.marker and each.marker.is_unfinished))
        ours = next(
            (each for each in bundles if each.marker and (each.marker.in_order or each.marker.is_unfinished)), None
        )
        held = self.again(ours, Origin.UPDATE, options) if ours else None
        if ours is None or held is None:
            return None
        more: Sequence[str] = held.later
        if held.policy == Policy.CATCH_UP and (asked.count or asked.until or not more):
            target, shas = self._observer.target_of(held), {commit.sha for commit in held.commits}
            entries = self._observer.ledger(target).entries
            last = max((number for number, entry in enumerate(entries) if entry.commit.sha in shas), default=-1)
            waiting = [entry for entry in entries[last + 1 :] if entry.state == State.PENDING or entry.may_retry]
            changes = self.next_changes(target, waiting, replace(asked, count=asked.count or 1), held.options)
            more = [reference for change in changes for reference in held.references(change)]
        request = self._reopened(ours, options, more)
        return request, [change for change in request.changes if change not in held.changes]

    def bundle_with(self, target: Target, change: Change, options: Options, *, with_rest: bool) -> Request:
        """The open bundle that holds a change or left it out. With `with_rest`, one that is half-way takes its rest."""
        names = {f"#{change.pr}", *(commit.sha[:12] for commit in change.commits)}
        for ours in self._open_bundles(target):
            assert ours.marker
            is_later = not names.isdisjoint(ours.marker.later)
            if is_later or not names.isdisjoint(ours.marker.references):
                return self._reopened(ours, options, ours.marker.later if is_later or with_rest else ())
        raise UsageError(
            "no-bundle",
            f"No open bundle on {target.name} holds {change.name} or left it out.",
            remedy="For a PR of its own, leave --bundle out.",
        )

    def resumed(self, request: Request) -> Request:
        """A paused request with a new lease, and with what others have added to its PR meanwhile."""
        if request.merge:
            return self._with_reverts(replace(request, lease=None), request.merge.revert)
        if request.policy == Policy.REBASE:
            return replace(request, lease=None)
        assert request.lease
        ours = self._observer.pulls.at(request.target, request.lease.branch)
        marker = ours.marker
        if marker is None:
            return replace(request, lease=ours.lease if ours.pull else None)
        request = replace(request, lease=ours.lease, options=marker.options(request.options))
        if not request.policy.leaves_out:
            return request
        request = self._with_changes(request, marker.references)
        taken = _names_of(request)
        later = tuple(each for each in dict.fromkeys((*request.later, *marker.later)) if each not in taken)
        return replace(request, later=later, is_unfinished=bool(later))

    def _reopened(self, ours: OurPull, options: Options, more: Sequence[str]) -> Request:
        """A person goes on with a bundle, which is finished once no rest of it is left."""
        request = self.again(ours, Origin.UPDATE, options, more)
        assert request
        return replace(request, is_unfinished=bool(request.later), moves_to_tip=True)

    def _with_changes(self, request: Request, references: Sequence[str]) -> Request:
        """The request, with those of the changes that a marker names which it lacks."""
        target, taken = self._observer.target_of(request), _names_of(request)
        new = [each for each in references if each not in taken]
        if not new:
            return request
        if request.policy == Policy.CATCH_UP and not any(each.startswith("#") for each in new):
            changes = list(whole_changes(target.source, target.source.upstream.commits(new)))
        else:
            prs = [each for each in new if each.startswith("#")]
            changes = changes_of(target, prs, [each for each in new if each not in prs])
        return replace(request, changes=(*request.changes, *changes))

    def _with_reverts(self, request: Request, prs: Sequence[str]) -> Request:
        """The merge with these of its PRs reverted. What the open merge PR reverts stays reverted."""
        assert request.merge and request.merge.to
        target = self._observer.target_of(request)
        markers = (each.marker for each in self._observer.pulls.open_on(target.name))
        prs = [*(number for marker in markers if marker and marker.merge for number in marker.merge.revert), *prs]
        ends = (CommitId(request.merge.to), target.fork.tip(target.name))
        changes = tuple(
            change
            for change in (changes_of(target, prs, ()) if prs else ())
            if any(target.fork.repo.is_ancestor(change.commits[-1].sha, end) for end in ends)
        )
        merge = replace(request.merge, revert=tuple(str(change.pr) for change in changes))
        return replace(request, changes=changes, merge=merge)

    def _open_bundles(self, target: Target) -> list[OurPull]:
        """The newest first."""
        if target.fork.forge is None:
            cause = "An open bundle is a pull request, and the fork is on no forge that Reactor knows."
            raise target.fork.no_token_error() or UsageError("token", cause)
        pulls = reversed(self._observer.pulls.open_on(target.name))
        return [each for each in pulls if each.kind == BranchKind.BUNDLE and each.marker and each.marker.bundle]


def only_one(items: Sequence[T]) -> T:
    if len(items) != 1:
        remedy = "Give one --target, and one --pr or else --bundle."
        raise UsageError("one-at-a-time", "A worktree serves one PR on one target at a time.", remedy=remedy)
    return items[0]


def changes_of(target: Target, prs: Sequence[str], hashes: Sequence[str]) -> list[Change]:
    return changes_named(target.source, prs, hashes, need_labels=bool(target.settings.pull_request.copy_labels))


def _look_up_key(target: Target) -> tuple[object, ...]:
    """Targets that agree in this get the same answer from `changes_of`."""
    return target.source.upstream.branch, bool(target.settings.pull_request.copy_labels)


def _names_of(request: Request) -> set[str]:
    """Every way in which a marker may name the request's changes."""
    numbers = (f"#{change.pr}" for change in request.changes if change.pr)
    return {*numbers, *(commit.sha[:12] for commit in request.commits)}
