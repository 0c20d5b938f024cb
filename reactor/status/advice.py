"""The commands that status suggests, ready to paste."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from reactor import limits
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Branch, Commit, CommitId, State
from reactor.plan.request import Policy
from reactor.pulls.marker import DraftReason, Marker
from reactor.pulls.read import OurPull
from reactor.render.commands import command_line, naming_options
from reactor.status.blockers import Blocker


class Advice(Struct, frozen=True):
    target: Branch
    # The options that said where upstream and the settings are.
    source_flags: Sequence[str]

    def command(self, verb: str, commits: Sequence[Commit] = (), *options: str) -> str:
        numbers, hashes = [each.pr for each in commits if each.pr], [each.sha for each in commits if not each.pr]
        return command_line([verb, *naming_options(numbers, hashes), "-t", self.target, *options], self.source_flags)

    def take(self, commits: Sequence[Commit], *options: str) -> str:
        """The command that backports the commits in one PR, or as many of the first as one command allows."""
        if len(commits) > 1:
            options = ("--bundle", *options)
        return self.command("backport", commits[: limits.PICKS_PER_COMMAND], *options)

    @property
    def bundle_options(self) -> str:
        return shlex.join(["-t", self.target, "--bundle", *self.source_flags])

    def resolve(self, entry: Entry) -> str:
        is_in_open_bundle = entry.state == State.LEFT_OUT and entry.since is None
        if is_in_open_bundle:
            return self.command("resolve", [entry.commit], "--bundle")
        return self.command("resolve", [entry.commit])

    def review(self, number: int) -> str:
        return command_line(["review", str(number)], self.source_flags)

    def merge_up_to(self, sha: CommitId) -> str:
        return self.command("merge", (), "--to", sha[:12], "--pause")

    def for_pull(self, ours: OurPull) -> str:
        """The command that gets one of Reactor's open PRs moving."""
        marker = ours.marker or Marker()
        assert ours.pull
        words: list[str] = []
        if marker.draft_reason in (DraftReason.CONFLICT, DraftReason.UNFINISHED):
            words = _to_resolve(marker, ours)
        elif marker.draft_reason in (DraftReason.FAILED, DraftReason.NOT_TESTED):
            words = _to_test_again(marker)
        if not (words and marker.asks_for_something):
            return self.review(ours.pull.number)
        return command_line([*words, "-t", self.target], self.source_flags)

    def unblock(self, blocker: Blocker, ledger: Ledger) -> str:
        """The command that clears a blocker. If the fork chose to do without it, that adapts the first blocked pick."""
        entry = ledger.entry(blocker.commit)
        if (entry.state.is_refused or entry.state == State.CLOSED) and not blocker.is_barrier:
            return self.resolve(ledger.entry(blocker.first_blocked))
        if blocker.conflicts or entry.state == State.OPEN:
            return self.resolve(entry)
        return self.take([blocker.commit], "--with-deps")

    def catch_up(self, count: int) -> str:
        number = str(min(count, limits.PICKS_PER_COMMAND))
        return self.command("cherrypick", (), "--num-commits", number, "--from-frontier", "--pause")


def _to_resolve(marker: Marker, ours: OurPull) -> list[str]:
    match marker.policy:
        case Policy.WHOLE:
            return ["resolve", *_naming(marker)]
        case Policy.BUNDLE | Policy.CATCH_UP:
            return ["cherrypick", "--extend", "--pause"]
        case Policy.MERGE:
            return ["merge", "--to", ours.merged_commit[:12], "--pause"] if ours.merged_commit else []
        case Policy.BACKOUT | Policy.REBASE:
            return [*_as_it_was_asked(marker), "--pause"]


def _to_test_again(marker: Marker) -> list[str]:
    return [*words, "--retest"] if (words := _as_it_was_asked(marker)) else []


def _as_it_was_asked(marker: Marker) -> list[str]:
    """Empty for a bundle and a merge, for which the same command may come to other commits by now."""
    match marker.policy:
        case Policy.WHOLE:
            return ["backport", *_naming(marker), *["--force"] * marker.force]
        case Policy.BACKOUT:
            return ["backout", *_naming(marker), "--reason", marker.note or ""]
        case Policy.REBASE:
            return ["rebase", "--from", str(marker.source)]
        case Policy.BUNDLE | Policy.CATCH_UP | Policy.MERGE:
            return []


def _naming(marker: Marker) -> list[str]:
    return [*naming_options(marker.prs, marker.commits), *["--with-deps"] * marker.with_deps]
