"""What is wrong with a Python file, as far as parsing tells. The code is never run."""

import ast
import warnings


def python_faults(source: bytes) -> dict[str, int]:
    """Each undefined name, or that it does not parse, with the first line concerned."""
    from pyflakes import checker, messages

    try:
        with warnings.catch_warnings(action="ignore"):
            found = checker.Checker(ast.parse(source), withDoctest=False).messages
    except (SyntaxError, ValueError, RecursionError) as error:
        return {"it is not valid Python": getattr(error, "lineno", None) or 1}
    undefined = (message for message in reversed(found) if isinstance(message, messages.UndefinedName))
    return {f"undefined name {message.message_args[0]}": message.lineno for message in undefined}
