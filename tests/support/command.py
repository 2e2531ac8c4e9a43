"""Running the real command."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

COMMAND = [sys.executable, "-m", "speechbench"]
SMOKE = ["run", "rnnt", "--preset", "smoke", "--device", "cpu"]
PLANTED = Path(__file__).parent / "planted"
# A package that is not speechbench, with a suite and a backend behind entry points.
WITH_PLUGIN = {"PYTHONPATH": str(Path(__file__).parent / "plugin")}


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str
    folder: Path

    @property
    def document(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def rows(self):
        """By label, for a run of one case."""
        return {row["backend"]: row for row in self.document["results"]}

    def log(self, label):
        return (self.folder / self.rows[label]["log"]).read_text(errors="replace")


def speechbench(*arguments, out=None, env=None, cwd=None, stdin=""):
    words = [*COMMAND, *map(str, arguments), *(["--out", str(out)] if out else [])]
    done = subprocess.run(
        words, capture_output=True, text=True, env={**os.environ, **(env or {})}, cwd=cwd, input=stdin, timeout=900
    )
    return Outcome(done.returncode, done.stdout, done.stderr, out)


def flags(flag, values):
    return [word for value in values for word in (flag, str(value))]


def planted(file, *faults):
    """Flags that run planted/FILE.py once for each of its `fault` options, under that name."""
    specs = [f"{fault}={PLANTED / file}.py" for fault in faults]
    return flags("--backend", specs) + flags("--option", [f"{fault}.fault={fault}" for fault in faults])


def failed_checks(row):
    return [check["name"] for check in row["checks"] if not check["passed"]]
