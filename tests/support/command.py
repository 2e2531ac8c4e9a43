"""Running the `speechbench` command, and reading what it wrote."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from .in_process import call_main
from .servers import shared_servers

COMMAND = [sys.executable, "-m", "speechbench"]
SMOKE = ["run", "rnnt", "--preset", "smoke", "--device", "cpu"]
# The shortest run that still times something. Later flags override these.
BRIEF = ["--rounds", "1", "--seconds", "0.02"]
PLANTED = Path(__file__).parent / "planted"
# The environment in which a third-party package is installed. It adds a suite and a backend through entry points.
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
        """The rows by their backend's label. Only for a run of one case."""
        return {row["backend"]: row for row in self.document["results"]}

    def log(self, label):
        return (self.folder / self.rows[label]["log"]).read_text(errors="replace")


def speechbench(*arguments, out=None, env=None, cwd=None, stdin=""):
    """Run the command in this process, on shared fork servers. `env` adds to the environment.

    Another thread count or interpreter needs another fork server, which costs seconds. A call that cannot be made
    faithfully in this process is passed on to `whole_run`.
    """
    words = _words(arguments, out)
    if _needs_own_process(words, env or {}):
        return whole_run(*arguments, out=out, env=env, cwd=cwd, stdin=stdin)
    with shared_servers():
        return Outcome(*call_main(words, env or {}, cwd, stdin), out)


def whole_run(*arguments, out=None, env=None, cwd=None, stdin=""):
    """Run the real command in a process of its own. It costs seconds, so use it where the process is what is tested."""
    done = subprocess.run(
        [*COMMAND, *_words(arguments, out)],
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        input=stdin,
        timeout=900,
    )
    return Outcome(done.returncode, done.stdout, done.stderr, out)


def _words(arguments, out):
    words = [str(argument) for argument in arguments]
    if out:
        words += ["--out", str(out)]
    return words


def _needs_own_process(words, env):
    if "--in-process" in words:  # The backend would change this process's threads, modules and environment.
        return True
    # Python reads these once, when it starts.
    return any(name.startswith(("LANG", "LC_", "PYTHON")) and name != "PYTHONPATH" for name in env)


def flags(flag, values):
    """Repeat a flag for each value: `--case a --case b`."""
    return [word for value in values for word in (flag, str(value))]


def planted(file, *faults):
    """The flags that add planted/FILE.py as one backend per fault, each labelled with the name of its fault."""
    specs = [f"{fault}={PLANTED / file}.py" for fault in faults]
    return flags("--backend", specs) + flags("--option", [f"{fault}.fault={fault}" for fault in faults])


def failed_checks(row):
    return [check["name"] for check in row["checks"] if not check["passed"]]
