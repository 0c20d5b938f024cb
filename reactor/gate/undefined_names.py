"""Names that a pick uses and the fork does not define."""

from collections.abc import Iterable

from reactor.gate.report import CheckResult, Failure, Verdict
from reactor.git.repo import Repo
from reactor.model import Blob, FileChange
from reactor.source.python import python_faults


def undefined_names(repo: Repo, changes: Iterable[FileChange]) -> CheckResult:
    changed = [change for change in changes if change.path.endswith(".py")]
    # What a deleted file lacked already is no news in the file that it was moved to.
    moved = {name for change in changed if change.new is None for name in _findings(repo, change.old)}
    failures = []
    for change in changed:
        known = _findings(repo, change.old).keys() if change.old else moved
        failures += [
            Failure(f"{change.path}: {finding}", f"{change.path}:{line}: {finding}")
            for finding, line in _findings(repo, change.new).items()
            if finding not in known
        ]
    verdict, reason = (Verdict.FAILED, "new in this pick") if failures else (Verdict.PASSED, "")
    return CheckResult("undefined names", verdict, reason, auxiliary=True, new_failures=tuple(failures))


def _findings(repo: Repo, blob: Blob | None) -> dict[str, int]:
    return python_faults(repo.content(blob)) if blob and blob.is_regular else {}
