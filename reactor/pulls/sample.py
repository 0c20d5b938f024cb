"""A sample commit and PR, by which `doctor` tries the fork's templates and its signing key."""

from reactor.gate.report import Report, Verdict
from reactor.git.committing import Committer
from reactor.model import Branch, Change, CommitId, PickOutcome
from reactor.pick.source import Source
from reactor.plan.plan import PickPlan
from reactor.plan.request import Origin, Policy, Request, Tips
from reactor.plan.series import Pick, Series
from reactor.pulls.commits import CommitWriter
from reactor.pulls.marker import Marker
from reactor.pulls.text import Describer
from reactor.pulls.wording import Wording
from reactor.render.templates import Templates
from reactor.settings.schema import Settings


def render_samples(
    source: Source, templates: Templates, settings: Settings, committer: Committer, target: Branch, tip: CommitId
) -> None:
    """Writes a sample commit, to which no ref points, and the text of its PR."""
    commit, tree = source.repo.commit(tip), source.repo.tree_of(tip)
    change = Change((commit,), 1)
    request = Request(target=target, policy=Policy.WHOLE, origin=Origin.COMMAND, changes=(change,), asked_at=Tips(tip))
    plan = PickPlan(request=request, base=tip, base_tree=tree, steps=(change,))
    pick = Pick(change=change, commit=commit, outcome=PickOutcome.CLEAN, before=tree, tree=tree, is_taken=True)
    series, wording = Series((pick,), tree), Wording(templates, settings.message, source)
    commits = source.repo.commits(CommitWriter(committer, wording).series(plan, series))
    Describer(wording, settings, None, plan, series, Report(Verdict.SKIPPED)).text((), Marker(), commits)
