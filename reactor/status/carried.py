"""The fork's own commits that upstream lacks, and the files in which they make upstream's commits conflict."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from reactor.git.history import changed_paths
from reactor.ledger.ledger import Ledger
from reactor.model import Commit, Conflict, State
from reactor.render.revisions import revisions_in
from reactor.status.forecast import Causes


class Carried(Struct, frozen=True):
    # Oldest first.
    commits: tuple[Commit, ...]
    # Each file with the number of waiting commits that conflict there with one of those, the highest first.
    conflicts: tuple[tuple[str, int], ...]


def carried_by(ledger: Ledger, conflicts: Sequence[tuple[Commit, Conflict]], causes: Causes) -> Carried:
    """`conflicts` are those of the waiting commits."""
    landed = (entry.evidence for entry in ledger.entries if entry.state == State.LANDED)
    picks = {evidence.commit for evidence in landed if evidence and evidence.outcome is None}
    picks.update(sha for sha, claims in ledger.picked_by.items() if any(each.is_pick and each.sure for each in claims))
    own = ledger.source.repo.log("--no-merges", "--topo-order", "--reverse", *ledger.own)
    own = [each for each in own if each.sha not in picks and not any(r.is_pick for r in revisions_in(each.message))]
    paths = changed_paths(ledger.source.repo, own)
    commits = tuple(each for each in own if not all(path.startswith(".reactor/") for path in paths[each.sha]))
    shas, files = {each.sha for each in commits}, {path for each in commits for path in paths[each.sha]}
    found = causes.of([(commit, conflict) for commit, conflict in conflicts if conflict.path in files]).items()
    caused = Counter(path for (_, path), cause in found if cause.fork_commit and cause.fork_commit.sha in shas)
    return Carried(commits, tuple(caused.most_common()))
