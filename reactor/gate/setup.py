"""What the gate needs from outside."""

from msgspec import Struct

from reactor.git.repo import Repo
from reactor.model import Progress
from reactor.remotes.fork import Fork
from reactor.remotes.upstream import Upstream
from reactor.settings.schema import Settings


class GateSetup(Struct, frozen=True):
    repo: Repo
    settings: Settings
    fork: Fork
    upstream: Upstream
    progress: Progress
