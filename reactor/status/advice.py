"""The commands that status suggests, ready to paste."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from reactor import limits
from reactor.ledger.entry import Entry
from reactor.ledger.ledger import Ledger
from reactor.model import Branch, Commit, CommitId, State
from reactor.pulls.marker import DraftReason, Marker
from reactor.pulls.read import OurPull
from reactor.render.commands import command_line
from reactor.status.blockers import Blocker


class Advice(Struct, frozen=True):
    target: Branch
    # The options that said where upstream and the settings are.
    source_flags: Sequence[str]

    def command(self, verb: str, commits: Sequence[Commit] = (), *options: str) -> str:
        numbers = dict.fromkeys(str(commit.pr) for commit in commits if commit.pr)
        words = [verb, "--pr", ",".join(numbers)] if numbers else [verb]
        for commit in commits:
            if not commit.pr:
                words += ["--commit-hash", commit.sha[:12]]
        return command_line([*words, "-t", self.target, *options], self.source_flags)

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
        marker, reason = ours.marker or Marker(), ours.marker.draft_reason if ours.marker else None
        assert ours.pull
        if reason == DraftReason.UNFINISHED:
            return self.command("cherrypick", (), "--extend", "--pause")
        if reason == DraftReason.CONFLICT and ours.merged_commit:
            return self.merge_up_to(ours.merged_commit)
        is_untested = reason in (DraftReason.FAILED, DraftReason.NOT_TESTED)
        if marker.references and not marker.bundle and (is_untested or reason == DraftReason.CONFLICT):
            first = marker.references[0]
            options = ["--pr", first[1:]] if first.startswith("#") else ["--commit-hash", first]
            options += ["--with-deps"] * marker.with_deps + ["--retest"] * is_untested
            return command_line(
                ["backport" if is_untested else "resolve", *options, "-t", self.target], self.source_flags
            )
        return self.review(ours.pull.number)

    def unblock(self, blocker: Blocker, ledger: Ledger) -> str:
        """The command that clears a blocker. If the fork chose to do without it, that adapts the first blocked pick."""
        entry = ledger.entry(blocker.commit)
        if entry.state in (State.WONT_PORT, State.DEFERRED, State.REVERTED, State.CLOSED) and not blocker.is_barrier:
            return self.resolve(ledger.entry(blocker.first_blocked))
        if blocker.conflicts or entry.state == State.OPEN:
            return self.resolve(entry)
        return self.take([blocker.commit], "--with-deps")

    def catch_up(self, count: int) -> str:
        number = str(min(count, limits.PICKS_PER_COMMAND))
        return self.command("cherrypick", (), "--num-commits", number, "--from-frontier", "--pause")
