"""One pick in a bare repository, as a resolver is handed it."""

from reactor.git.merge import with_named_sides
from reactor.git.repo import Repo
from reactor.model import Blob, no_progress
from reactor.pick.picker import Picker
from reactor.remotes.fork import Fork
from reactor.resolve.resolution import Task
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted


class Picking:
    def __init__(self, folder, base, ours, theirs, message="A fix (#1)"):
        """`ours` and `theirs` are the files that the fork and upstream change."""
        self.hosted = hosted = Hosted(folder, "example/fork")
        hosted.commit(base, "Start")
        hosted.branch("upstream")
        target = hosted.commit(ours, "Tune the fork\n\nThe fork needs its own.")
        commit = hosted.commit(theirs, message, branch="upstream")
        self.repo = repo = Repo(hosted.path)
        self.fork = Fork(repo, None, no_progress)
        self.picker = Picker(repo, target, Paths())
        before, picked = repo.commit(target).tree, repo.commit(commit)
        merge = with_named_sides(repo, self.picker.apply(before, picked))
        self.task = Task(commit=picked, target="main", base=target, before=before, merge=merge)

    def blob(self, text, mode="100644"):
        return Blob(mode, self.repo.write_blob(text.encode()))

    def files(self, answer):
        """The text of each file that an answer changes; None for one that it deletes."""
        return {each.path: each.blob and self.repo.content(each.blob).decode() for each in answer.resolutions}
