"""Runs when a shared fork server starts, and gives each of its workers the surroundings of the current test.

support/servers.py writes those surroundings to a file whenever it lends the server.
"""

import json
import os
import sys

_SERVER_PID = os.getpid()
_SURROUNDINGS_FILE = os.environ.pop("SPEECHBENCH_TEST_SURROUNDINGS")
sys.path.remove(os.environ.pop("PYTHONPATH"))


def _adopt_surroundings():
    if os.getppid() != _SERVER_PID:  # A worker has forked, and its child inherits everything already.
        return
    with open(_SURROUNDINGS_FILE, encoding="utf-8") as file:  # noqa: PTH123
        surroundings = json.load(file)
    os.chdir(surroundings["cwd"])
    for name in surroundings["removed"]:
        os.environ.pop(name, None)
    os.environ.update(surroundings["changed"])
    sys.path[:0] = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))


os.register_at_fork(after_in_child=_adopt_surroundings)
