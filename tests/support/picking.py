"""An upstream and a target in one repository, for direct tests of picks."""

from reactor.git.repo import Repo
from reactor.pick.picker import Picker
from reactor.settings.schema import Paths
from tests.support.hosted import Hosted


class Pair:
    def __init__(self, folder, files):
        self.hosted = Hosted(folder, "project")
        self.hosted.commit(files, "Start")
        self.hosted.git("update-ref", "refs/heads/fork", "main")
        self.repo = Repo(self.hosted.path)
        self.commits = []

    def fork(self, files):
        return self.hosted.commit(files, branch="fork")

    def upstream(self, files):
        """The commits are #1, #2 and so on."""
        sha = self.hosted.commit(files, f"A change (#{len(self.commits) + 1})")
        self.commits.append(self.repo.commit(sha))
        return self.commits[-1]

    def picker(self, **paths):
        return Picker(self.repo, self.hosted.tip("fork"), Paths(**paths))

    def clean_pick(self, commit, **paths):
        """The arguments that each check of a clean pick takes."""
        picker, before = self.picker(**paths), self.repo.tree_of("fork")
        merge = picker.apply(before, commit)
        assert not merge.conflicts
        return picker, commit, before, merge.tree
