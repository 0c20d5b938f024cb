"""One line of the doctor's report."""

from enum import StrEnum

from msgspec import Struct

from reactor.errors import ReactorError


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"
    ERROR = "error"


class Finding(Struct, frozen=True):
    subject: str
    level: Level
    message: str
    remedy: str | None = None
    code: str | None = None


class Subject(Struct, frozen=True):
    """Makes the findings about one part of the set-up. All but `ok` need a remedy."""

    name: str

    def ok(self, message: str) -> Finding:
        return Finding(self.name, Level.OK, message)

    def warning(self, message: str, remedy: str) -> Finding:
        return Finding(self.name, Level.WARNING, message, remedy)

    def error(self, message: str, remedy: str) -> Finding:
        return Finding(self.name, Level.ERROR, message, remedy)

    def failure(self, error: ReactorError) -> Finding:
        remedy = error.remedy or "Mend that, and run `reactor doctor` again."
        return Finding(self.name, Level.ERROR, error.cause, remedy, error.code)
