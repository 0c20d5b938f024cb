"""The resolvers that a fork's settings ask for, in the order in which they are tried."""

from reactor.model import Progress
from reactor.remotes.fork import Fork
from reactor.resolve.providers import find_endpoint, protect_key
from reactor.resolve.resolution import Resolver
from reactor.settings.schema import ResolverSettings


def configured_resolvers(fork: Fork, settings: ResolverSettings, progress: Progress) -> list[Resolver]:
    """Call it once for a run, whose budget the model's resolver keeps, and before any check or fixup runs."""
    protect_key(settings)
    resolvers: list[Resolver] = []
    # Each is imported only for a fork that has it, since imports are half of a small backport's time.
    if settings.command:
        from reactor.resolve.command import CommandResolver

        resolvers.append(CommandResolver(fork, settings, progress))
    if settings.model:
        from reactor.resolve.model import ModelResolver

        resolvers.append(ModelResolver(fork, settings, progress))
    return resolvers


def check_model(settings: ResolverSettings) -> None:
    """Raises now the UsageError that the first use of `resolver.model` would. It makes no request."""
    if settings.model:
        find_endpoint(settings)
