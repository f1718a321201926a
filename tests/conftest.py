import os
from pathlib import Path

import pytest
from hypothesis import settings
from matplotlib.figure import Figure

from data_prep.phantoms import phantom_scan
from ldct.cli import main
from ldct.report.pictures import save

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_ct():
    folder = Path(os.environ.get("LDCT_TEST_DATA", "LDCT_TEST_DATA is not set"))
    if not folder.is_dir():
        pytest.skip("set LDCT_TEST_DATA to a folder of real CT")
    return folder.resolve()


@pytest.fixture(scope="session")
def pairs():
    """Six small phantom pairs."""
    scan = phantom_scan(0, 6, side=192)
    return list(scan.low), list(scan.full)


@pytest.fixture(scope="session")
def unseen():
    scan = phantom_scan(3, 1, side=192)
    return scan.low[0], scan.full[0]


@pytest.fixture
def blank_figures(monkeypatch):
    """A report's figures are still put together, but not drawn, which is most of the time of a small evaluation."""
    monkeypatch.setattr("ldct.report.results.save", lambda _, path: save(Figure((1, 1)), path))


@pytest.fixture
def command(capsys):
    """Runs `ldct`, and returns its exit code and all that it printed."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return code, "".join(capsys.readouterr())

    return run
