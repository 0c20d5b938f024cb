"""Whether the rules on a target, and on Reactor's own branches, let the bot work."""

from collections.abc import Iterator, Set

from reactor.forge.protocol import BRANCH_PREFIX, Rule
from reactor.onboarding.doctor.finding import Finding, Subject
from reactor.settings.schema import Settings

RULES = Subject("rules")

_EXEMPT = f"Exclude {BRANCH_PREFIX}** from that ruleset or branch protection, or put the bot on its bypass list."
_IN_THE_WAY = {
    Rule.CREATION: "restricts creating {}, so no PR can be opened",
    Rule.UPDATE: "restricts updating {}, so no PR can be brought up to date",
    Rule.PULL_REQUEST: "requires a pull request for {}, so no PR can be brought up to date",
    Rule.NON_FAST_FORWARD: "blocks force pushes to {}, so no PR can be picked again",
    Rule.DELETION: "restricts deleting {}, so the branches of merged PRs stay",
}


def examine_rules(
    target: str, on_target: Set[Rule], on_own_branches: Set[Rule], settings: Settings, *, signs: bool
) -> Iterator[Finding]:
    # The forge does not tell who may bypass a rule, so none of these is an error.
    for rule, effect in _IN_THE_WAY.items():
        if rule in on_own_branches:
            what = effect.format(f"{BRANCH_PREFIX}{target}/*")
            yield RULES.warning(f"The rule `{rule}` {what}, unless the bot may bypass it.", _EXEMPT)
    if Rule.REQUIRED_SIGNATURES in on_target | on_own_branches and not signs:
        yield RULES.warning(
            f"A rule requires signed commits for {target}, and Reactor would sign none on this machine.",
            "Set commit.sign. In Actions, give the workflow the secret REACTOR_SIGNING_KEY.",
        )
    if Rule.REQUIRED_LINEAR_HISTORY in on_target and "merge" in (settings.watch.mode, settings.pull_request.auto_merge):
        yield RULES.warning(
            f"A rule requires a linear history on {target}, and the settings ask for merge commits.",
            "Remove that rule, or put the bot on its bypass list.",
        )
    if Rule.MERGE_QUEUE in on_target:
        yield RULES.ok(f"{target} has a merge queue: auto-merge adds a PR to it, and a queued PR is left there")
