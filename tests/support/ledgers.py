"""An upstream and its fork as two small repositories, for calling the ledger and status without a forge."""

from reactor.engine.observe import Observer
from reactor.git.repo import Repo
from reactor.ledger.ledger import Ledger
from reactor.model import no_progress
from reactor.pick.source import Source
from reactor.remotes.fork import Fork
from reactor.remotes.upstream import Upstream
from reactor.settings.reading import parse_settings
from reactor.settings.schema import Paths
from reactor.status.listing import listing
from reactor.status.page import status_page
from reactor.status.query import Query, status_json, status_of
from reactor.workspace import Workspace, WorkspaceOptions
from tests.support.hosted import Hosted
from tests.support.world import lines

SEAL = "Reactor-Seal: 000000000000"


def twins(first="old", second="old"):
    """Two functions that differ only in their names."""
    body = "    a = 1\n    b = 2\n    c = 3\n    x = {}\n    d = 4\n    e = 5\n    f = 6\n    return x\n"
    return f"def first():\n{body.format(first)}\ndef second():\n{body.format(second)}"


class ForkPair:
    def __init__(self, folder):
        self.upstream, self.fork = Hosted(folder, "upstream"), Hosted(folder, "fork")
        self.root = self.upstream.commit({"a.txt": lines(), "b.txt": lines(), "twins.py": twins()}, "Start")
        self.fork.copy_from(self.upstream)

    def land(self, files, title="A fix", body=""):
        return self.upstream.land(files, title, body).merge_commit

    def new_files(self, count):
        """So many upstream PRs that each add a file of their own."""
        first = self.upstream.next_number()
        return [self.land({f"f{n}.txt": f"{n}\n"}, f"Add f{n}") for n in range(first, first + count)]

    def conflict(self, path="a.txt"):
        """An upstream PR that changes a line which the fork changed too."""
        self.fork.commit({path: lines(l5="the fork's own")}, "Tune the fork")
        return self.land({path: lines(l5="upstream's new")})

    def edits(self, *numbers):
        """One PR for each of these lines of a.txt."""
        return [self.land({"a.txt": edited(*numbers[: n + 1])}, f"Edit line {at}") for n, at in enumerate(numbers)]

    def merge_upstream(self, files):
        self.fork.git("fetch", "-q", self.upstream.path, "main")
        return self.fork.commit(files, "Merge upstream", merging=self.upstream.tip())

    def ledger(self, target="main", about=None):
        repo = Repo(self.fork.path)
        upstream = Upstream(repo, str(self.upstream.path), "main", None, None)
        source = Source(repo, upstream, Paths(), None, is_fork=False)
        return Ledger(Fork(repo, None, no_progress), source, target, about and [upstream.commit(sha) for sha in about])

    def status(self, settings="", **query):
        """What `reactor status` finds, before it is shown."""
        workspace = self._workspace(settings)
        target = workspace.target("main")
        return status_of(Observer(workspace).ledger(target), target, Query(**query), no_progress)

    def status_json(self, settings="", **query):
        return status_json(self.status(settings, **query))

    def listing(self, **query):
        return "\n".join(line.text for line in listing(self.status(**query), whole=False))

    def page(self, **query):
        status = self.status(forecast=True, blockers=True, missing_names=True, **query)
        return status_page(self._workspace("").templates, [status], no_progress)

    def _workspace(self, settings):
        place = WorkspaceOptions(repo=str(self.fork.path), upstream=str(self.upstream.path), upstream_branch="main")
        return Workspace(place, no_progress, parse_settings(settings.encode(), "config.toml"))

    def states(self, target="main"):
        """With a question mark where the evidence is not sure."""
        entries = self.ledger(target).entries
        return " ".join(entry.state + ("?" if entry.evidence and not entry.evidence.sure else "") for entry in entries)


def edited(*numbers, **others):
    return lines(**{f"l{number}": f"edit {number}" for number in numbers}, **others)


def revisions(*shas):
    return "\n".join(f"Reactor Backport Revision: {sha}" for sha in shas)


def skipped(sha, reason):
    return f"Reactor Skipped Revision: {sha}\n  Reason: {reason}"
