"""A sample commit and PR, by which `doctor` tries the fork's templates and its signing key."""

from reactor.gate.report import Report, Verdict
from reactor.git.committing import Committer
from reactor.model import Branch, Change, CommitId, PickOutcome
from reactor.pick.source import Source
from reactor.plan.marker import Marker
from reactor.plan.plan import Plan, Policy, branch_name
from reactor.plan.request import Options
from reactor.plan.series import Pick, Series
from reactor.publish.commits import CommitWriter
from reactor.publish.pull_text import pull_text
from reactor.publish.wording import Wording
from reactor.render.templates import Templates
from reactor.settings.schema import Message


def render_samples(
    source: Source, templates: Templates, settings: Message, committer: Committer, target: str, tip: str
) -> None:
    """No ref points to the commit."""
    commit, tree = source.repo.commit(tip), source.repo.tree_of(tip)
    change = Change((commit,), 1)
    plan = Plan(
        target=Branch(target),
        base=CommitId(tip),
        base_tree=tree,
        branch=branch_name(target, "pr-1"),
        policy=Policy.WHOLE,
        steps=(change,),
        options=Options(),
    )
    pick = Pick(change=change, commit=commit, outcome=PickOutcome.CLEAN, before=tree, tree=tree, is_taken=True)
    series, wording = Series((pick,), tree), Wording(templates, settings, source.upstream.project)
    CommitWriter(committer, wording).series(plan, series)
    pull_text(wording, source.picker(tip), plan, series, Report(Verdict.SKIPPED), (), Marker())
