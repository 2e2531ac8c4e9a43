import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPEECHBENCH_CACHE", str(tmp_path_factory.mktemp("cache")))
        # Tests run side by side, where spinning thread pools would starve each other.
        if "PYTEST_XDIST_WORKER" in os.environ:
            patch.setenv("OMP_NUM_THREADS", "1")
            patch.setenv("OMP_WAIT_POLICY", "passive")
        yield


@pytest.fixture(scope="session")
def test_data():
    folder = os.environ.get("SPEECHBENCH_TEST_DATA")
    if not folder:
        pytest.skip("SPEECHBENCH_TEST_DATA is unset; docs/development.md says what that folder holds")
    return Path(folder)
