"""Runs an external program from a command template, for a suite's `command` backend."""

from __future__ import annotations

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Collection, Mapping
from pathlib import Path

from ..contract.errors import Unavailable

WHOLE_PROCESSES = "It is timed as whole processes, with their start-up, model loading and file reading."
_PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")


class CommandTemplate:
    """A command line with {placeholders}. It is split into words first and no shell runs, so no value becomes code."""

    def __init__(self, text: str, placeholders: Collection[str]) -> None:
        try:
            self._words = [str(Path(word).expanduser()) if word[:2] == "~/" else word for word in shlex.split(text)]
        except ValueError as error:
            raise Unavailable(f"Its command cannot be split into words: {error}") from None
        self.used = set(_PLACEHOLDER.findall(text))
        if unknown := self.used - set(placeholders):
            known = ", ".join(f"{{{each}}}" for each in placeholders)
            raise Unavailable(f"Its command has {{{min(unknown)}}}, which is none of {known}")
        if not self._words or shutil.which(self._words[0]) is None:
            raise Unavailable(f"There is no program {' '.join(self._words[:1])}, or it cannot be executed")

    def run(self, values: Mapping[str, object]) -> str:
        """Run the command and return its standard output. Its standard error goes to the worker's log."""
        words = [_PLACEHOLDER.sub(lambda match: str(values[match[1]]), word) for word in self._words]
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
        sys.stderr.write(done.stderr)
        if done.returncode:
            last_words = done.stderr.strip().splitlines()[-1:]
            raise RuntimeError(": ".join([f"{Path(words[0]).name} ended with status {done.returncode}", *last_words]))
        return done.stdout
