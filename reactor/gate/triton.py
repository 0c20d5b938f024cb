"""The Triton preset: the compile tests that need no GPU, over a wheel or on the owner's build."""

import posixpath
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from reactor.gate.overlay import lay_over_wheel
from reactor.gate.python_env import site_packages, triton_wheel
from reactor.gate.setup import GateSetup
from reactor.gate.suite import Step, Suite, build_check
from reactor.gate.triton_files import is_pytest_file, role_of
from reactor.gate.undefined_names import undefined_names
from reactor.gate.wheel import choose_wheel, declared_release
from reactor.model import FileChange, TreeId, TreeIsh
from reactor.render.text import some
from reactor.settings.schema import Check, Tests

_COMPILE_SUITE = (
    "python/test/unit/language/test_compile_only.py",
    "python/test/unit/language/test_frontend.py",
    "python/test/gluon/test_frontend.py",
)
_NO_GPU = (
    r"0 active drivers",
    r"no NVIDIA driver",
    r"not compiled with CUDA",
    r"No (CUDA|HIP) GPUs are available",
    r"libcuda\.so",
    r"libamdhip64\.so",
    r"CUDA driver version is insufficient",
)
_PYTHON = '"$(command -v python || command -v python3)"'
_IMPORTING = Step(Check("import triton", f"{_PYTHON} -c 'import triton, pytest'"))
_FIND_LIT_SUITE = (
    "site=$(find . -name 'lit.site.cfg*' -not -name '*.in' -not -path './.*' | awk '{print length, $0}' "
    "| sort -n | head -n 1 | cut -d ' ' -f 2-); suite=$(dirname \"${site:-test/.}\"); "
)


def triton_root(setup: GateSetup, tree: TreeIsh) -> str | None:
    """The folder that holds Triton, with its closing slash; None where the preset does not apply."""
    settings = setup.settings
    if settings.tests.preset == "none":
        return None
    mapped = settings.paths.map.get("", "").strip("/")
    root = f"{mapped}/" if mapped else ""
    is_triton = (
        settings.tests.preset == "triton" or setup.repo.read(f"{tree}:{root}python/triton/__init__.py") is not None
    )
    return root if is_triton else None


def triton_suite(setup: GateSetup, root: str, base: TreeId, tree: TreeId, *, skip_lint: bool) -> Suite:
    tests = setup.settings.tests
    changes = [change for change in setup.repo.changes(base, tree) if change.path.startswith(root)]
    roles = {change.path: role_of(change.path.removeprefix(root)) for change in changes}
    names = () if skip_lint or "python" not in roles.values() else (undefined_names(setup.repo, changes),)
    release = declared_release(setup.repo, root, base)
    suite = Suite(install=tests.install, results=names, triton_version=release[1] if release else None)
    if set(roles.values()) <= {"inert"}:
        return suite
    steps = _pytest_steps(setup, root, tree, changes)
    if native := [path for path, role in roles.items() if role in ("native", "native test")]:
        if tests.build:
            return _on_build(suite, tests, root, (_lit_step(tests, root), *steps))
        obstacle = f"the pick changes native code ({some(native, 3)}); set tests.build to the fork's build command"
        return replace(suite, obstacle=obstacle)
    wheel = choose_wheel(setup, root, base)
    if wheel.doubt and tests.build:
        notes = (f"Tested on the fork's build, because {wheel.doubt}.",)
        return replace(_on_build(suite, tests, root, steps), notes=notes)
    if not wheel.install:
        return replace(suite, obstacle=f"{wheel.doubt}; name a wheel in tests.install, or set tests.build")
    notes = (f"Tested over a wheel that may not match: {wheel.doubt}. Set tests.build to be sure.",)
    prepare = partial(_import_from_wheel, root)
    return replace(suite, steps=steps, install=wheel.install, prepare=prepare, notes=notes if wheel.doubt else ())


def _on_build(suite: Suite, tests: Tests, root: str, steps: tuple[Step, ...]) -> Suite:
    # With the wheel installed, a test could import it in place of the build.
    install = tuple(requirement for requirement in tests.install if not triton_wheel(requirement))
    prepare = partial(_import_from_build, root)
    return replace(
        suite, steps=steps, build=build_check(tests), install=install, prepare=prepare, files_need=_IMPORTING
    )


def _pytest_steps(setup: GateSetup, root: str, tree: TreeId, changes: Sequence[FileChange]) -> tuple[Step, ...]:
    wanted = [root + path for path in _COMPILE_SUITE]
    wanted += [change.path for change in changes if is_pytest_file(change.path)]
    present = setup.repo.files(tree, *wanted)
    # One process for each file, because two of them have the same name.
    pytest = f'{_PYTHON} -m pytest -q -p no:cacheprovider --tb=short --junitxml="$REACTOR_JUNIT"'
    return tuple(
        Step(Check(path, f"{pytest} {shlex.quote(f'./{path}')}", cannot_run=_NO_GPU, runs_to_end=True), path)
        for path in dict.fromkeys(wanted)
        if path in present
    )


def _lit_step(tests: Tests, root: str) -> Step:
    find = (
        f"suite={shlex.quote(tests.lit)}; "
        if tests.lit
        else f"cd {shlex.quote(posixpath.join('.', root))}; {_FIND_LIT_SUITE}"
    )
    return Step(Check("lit", f'{find}lit -v --xunit-xml-output "$REACTOR_JUNIT" "$suite"', runs_to_end=True))


def _import_from_wheel(root: str, worktree: Path, environment: Path | None, overlay: Path) -> list[Path]:
    assert environment
    lay_over_wheel(worktree, root, site_packages(environment) / "triton", overlay / "triton")
    return [overlay, worktree / root / "python/triton_kernels"]


def _import_from_build(root: str, worktree: Path, environment: Path | None, _: Path) -> list[Path]:
    was_installed = environment is not None and (site_packages(environment) / "triton/_C").is_dir()
    folders = ("python/triton_kernels",) if was_installed else ("python", "python/triton_kernels")
    return [worktree / root / folder for folder in folders]
