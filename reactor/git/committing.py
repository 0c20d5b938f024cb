"""Writes the commits that get published."""

from collections.abc import Sequence

from reactor.errors import ReactorError
from reactor.git.repo import Repo
from reactor.git.runner import GitError
from reactor.model import Commit, CommitId, TreeId

_SIGNATURE_FORMATS = {"gpg": "openpgp", "ssh": "ssh"}


class Committer:
    def __init__(self, repo: Repo, sign: str, key: str | None) -> None:
        """`sign` is "gpg", "ssh", "no", or "git" to do as git's own config says."""
        self._repo = repo
        self._key = key
        self._config = {"gpg.format": _SIGNATURE_FORMATS[sign]} if sign in _SIGNATURE_FORMATS else {}
        self.signs = bool(self._config) or (sign == "git" and repo.is_on("commit.gpgsign"))

    @property
    def identity(self) -> str:
        name, email = self._repo.committer
        return f"{name} <{email}>"

    def write(self, tree: TreeId, parents: Sequence[str], message: str, author: Commit | None) -> CommitId:
        name, email = self._repo.committer
        identity = {
            "GIT_COMMITTER_NAME": name,
            "GIT_COMMITTER_EMAIL": email,
            "GIT_AUTHOR_NAME": (author.author_name or "unknown") if author else name,
            "GIT_AUTHOR_EMAIL": author.author_email if author else email,
        }
        if author and author.author_date:
            identity["GIT_AUTHOR_DATE"] = f"@{author.author_date}"
        signing = f"-S{self._key or ''}" if self.signs else "--no-gpg-sign"
        arguments = ("commit-tree", signing, *(word for parent in parents for word in ("-p", parent)), tree)
        try:
            return CommitId(
                self._repo.git(*arguments, stdin=message.encode(), environment=identity, config=self._config)
            )
        except GitError as error:
            if not self.signs:
                raise
            remedy = "Check commit.sign and commit.key in the settings, and git's user.signingKey."
            raise ReactorError("signing", f"Signing failed: {error.stderr}", remedy=remedy) from error

    def would_accept(self, sha: CommitId) -> bool:
        """Whether an existing commit meets the settings: it is signed, or no signature is asked for."""
        return not self.signs or b"\ngpgsig " in (self._repo.read(sha) or b"").partition(b"\n\n")[0]
