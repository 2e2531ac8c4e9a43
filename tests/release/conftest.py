import shutil

import matplotlib
import pytest

from release.files import RELEASE
from support.command import speechbench


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A copy of the files that a user of the release wrote."""
    return shutil.copytree(RELEASE / "home", tmp_path_factory.mktemp("release").resolve() / "home")


@pytest.fixture(scope="session")
def command(home):
    """Runs speechbench as that user did: in their home folder, with their package installed."""
    # In a new home folder, matplotlib would spend seconds on listing the fonts again.
    env = {"HOME": str(home), "PYTHONPATH": str(home / "site"), "MPLCONFIGDIR": matplotlib.get_cachedir()}

    def run(*arguments, out=None, status=0):
        outcome = speechbench(*arguments, out=out and home / out, env=env, cwd=home)
        assert outcome.code == status, outcome.stdout + outcome.stderr
        return outcome

    return run
