"""Finds a released Triton whose native files are the target's."""

import re

from msgspec import Struct

from reactor.errors import ReactorError
from reactor.gate.python_env import triton_wheel
from reactor.gate.setup import GateSetup
from reactor.gate.triton_files import role_of
from reactor.git.repo import Repo
from reactor.model import TreeIsh
from reactor.render.text import plural, some

# What Triton's tests import. PyTorch is pinned to a release that they are known to work with.
_TEST_REQUIREMENTS = ("torch==2.13.0", "pytest", "numpy", "scipy", "expecttest")


class Wheel(Struct, frozen=True):
    # Empty where there is no wheel to test over.
    install: tuple[str, ...]
    # Why it is not known to match; None if it does.
    doubt: str | None = None


def choose_wheel(setup: GateSetup, root: str, tree: TreeIsh) -> Wheel:
    install = setup.settings.tests.install
    if named := next(filter(None, map(triton_wheel, install)), None):
        name, version = named
        return Wheel(install, _mismatch(setup, root, tree, name, version) if version else f"{name} is not pinned")
    declared = declared_release(setup.repo, root, tree)
    if declared is None:
        return Wheel((), "the target does not say which Triton release it is")
    name, version = declared
    if doubt := _mismatch(setup, root, tree, name, version):
        return Wheel((), doubt)
    return Wheel((f"{name}=={version}", *(install or _TEST_REQUIREMENTS)))


def declared_release(repo: Repo, root: str, tree: TreeIsh) -> tuple[str, str] | None:
    """The distribution and the version that the tree calls itself."""
    source = repo.read(f"{tree}:{root}python/triton/__init__.py") or b""
    found = re.search(r"""__version__ = ['"]([\d.]+)(\+fb)?""", source.decode(errors="replace"))
    return ("fbtriton" if found[2] else "triton", found[1]) if found else None


def _mismatch(setup: GateSetup, root: str, tree: TreeIsh, name: str, version: str) -> str | None:
    repo = setup.repo
    release = _release(setup, f"refs/tags/v{version}")
    if release is None:
        return f"the tag v{version} was not found, so it is unknown whether {name} {version} matches the target"
    ours, theirs = (repo.find(f"{revision}:{root}") or revision for revision in (tree, release))
    native = [change.path for change in repo.changes(theirs, ours) if role_of(change.path) == "native"]
    if native:
        return f"the target differs from {name} {version} in {plural(len(native), 'native file')} ({some(native, 2)})"
    return None


def _release(setup: GateSetup, tag: str) -> str | None:
    if local := setup.repo.find(tag):
        return local
    for transport in filter(None, (setup.fork.transport, setup.upstream.transport)):
        try:
            return transport.fetch({tag: None})[tag]
        except ReactorError:
            continue  # An absent tag makes the match unknown, which the caller reports.
    return None
