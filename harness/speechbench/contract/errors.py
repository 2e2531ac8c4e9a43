"""The exceptions that have a meaning to the harness."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """Bad usage or input. The command prints the message and exits with status 2."""


class Unsupported(NotImplementedError):
    """The backend declines this case."""


class MissingFunction(Unsupported):
    """A short-form backend lacks the function that this suite calls. It may be meant for another suite."""


class Unavailable(Exception):
    """The backend cannot run on this machine. The message gives the cause and the remedy."""


class Invalid(Exception):
    """The backend did not run as its label says, so its time cannot be believed."""


class Mismatch(Exception):
    """The answer lacks an output, or has one of the wrong shape."""


def explain_os_error(error: OSError) -> str:
    return f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."


def unknown_name(kind: str, name: str, known: Iterable[str]) -> UsageError:
    """The error for a misspelt name: the nearest valid one, then all of them."""
    names = list(known)
    message = f"unknown {kind} {name!r}."
    if not names:
        return UsageError(f"{message} There are none to choose from.")
    by_lower_case = {each.lower(): each for each in names}
    for nearest in difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.4):
        message += f" Did you mean {by_lower_case[nearest]!r}?"
    return UsageError(f"{message} Choose from: {', '.join(names)}.")
