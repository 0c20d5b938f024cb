"""Replays a run's inputs into a series."""

from collections.abc import Sequence

from msgspec.structs import replace

from reactor.engine.merging import Merging
from reactor.engine.picking import PickCache, Picking
from reactor.engine.resolving import Resolving
from reactor.engine.run import Run, Tools
from reactor.model import CommitId, Merge, Progress, TreeId
from reactor.pick.source import Source
from reactor.plan.plan import Policy
from reactor.plan.series import Pick, Series
from reactor.remotes.fork import Fork
from reactor.resolve.resolution import Resolver, Task
from reactor.resolve.rule_cache import RuleCache
from reactor.settings.schema import Settings

# A shorter series is over before a bar could be read.
_STEPS_FOR_A_BAR = 10


class Replayer:
    def __init__(
        self,
        fork: Fork,
        source: Source,
        settings: Settings,
        rules: RuleCache,
        resolvers: Sequence[Resolver],
        tools: Tools,
        cache: PickCache,
        progress: Progress,
    ) -> None:
        self._fork = fork
        self._source = source
        self._settings = settings
        self._resolvers = resolvers
        self._rules = rules
        self._tools = tools
        self._cache = cache
        self._progress = progress
        self._merged_up_to: dict[TreeId, str] = {}

    @property
    def most_rounds(self) -> int:
        usable = self._tools.here | self._tools.elsewhere
        return max((resolver.rounds for resolver in self._resolvers if resolver.by in usable), default=0)

    @property
    def may_ask_later(self) -> bool:
        return any(resolver.by in self._tools.elsewhere for resolver in self._resolvers)

    def replay(self, run: Run) -> tuple[Run, Series]:
        """The series, and the run with the answers that the resolvers and fixups gave on the way."""
        return self._replay(run, self._tools)

    def outline(self, run: Run) -> Series:
        """The series as far as the run's own inputs tell, with no resolver and no fixup at work."""
        return replace(self._replay(run, Tools(here=frozenset()))[1], wanted=frozenset())

    def _replay(self, run: Run, tools: Tools) -> tuple[Run, Series]:
        total = len(run.plan.steps)

        def on_step(done: int, name: str) -> None:
            if total >= _STEPS_FOR_A_BAR:
                self._progress(f"Trying {name}", done=done, total=total)

        resolving = self._resolving(run, tools)
        if run.plan.policy == Policy.MERGE:
            series = Merging(run, self._source, resolving).series(on_step)
        else:
            series = Picking(run, self._source, self._settings, resolving, self._cache).series(on_step)
        return replace(run, answers=resolving.answers, fixups=resolving.fixups), series

    def merged_tree(self, run: Run, count: int) -> TreeId | None:
        """What a merge of the run's first so many steps gives, if that is clean."""
        tree = Merging(run, self._source, self._resolving(run, self._tools)).tree_up_to(count)
        if tree:
            self._merged_up_to[tree] = run.plan.steps[count - 1].name
        return tree

    def name_of(self, tree: TreeId) -> str:
        """The upstream change up to which `merged_tree` merged to get this tree."""
        return self._merged_up_to[tree]

    def on_base(self, run: Run, base: CommitId) -> Run:
        plan = replace(run.plan, base=base, base_tree=self._source.repo.tree_of(base))
        return replace(run, plan=plan, newer_tip=None)

    def task(self, run: Run, pick: Pick) -> Task:
        """What a person is told at a stop, as a resolver would be."""
        return self._resolving(run, self._tools).task(pick, Merge(pick.tree, pick.conflicts))

    def _resolving(self, run: Run, tools: Tools) -> Resolving:
        picker = self._source.picker(run.plan.base)
        return Resolving(run, picker, self._fork, self._settings, self._rules, self._resolvers, tools, self._progress)
