"""Remembers what the rules made of each conflict: the planner and each replay meet the same ones."""

from reactor.git.repo import Repo
from reactor.model import Conflict, Merge
from reactor.resolve.automatic import resolve_file
from reactor.resolve.resolution import Resolution


class RuleCache:
    def __init__(self, repo: Repo, *, is_enabled: bool) -> None:
        """`is_enabled` is the setting resolver.builtin."""
        self.is_enabled = is_enabled
        self._repo = repo
        self._known: dict[Conflict, Resolution | None] = {}

    def resolve(self, merge: Merge) -> tuple[Resolution, ...]:
        if not self.is_enabled:
            return ()
        for conflict in merge.conflicts:
            if conflict not in self._known:
                self._known[conflict] = resolve_file(self._repo, conflict)
        return tuple(filter(None, (self._known[conflict] for conflict in merge.conflicts)))
