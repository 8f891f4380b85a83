import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import pegasus
from pegasus_cli.main import main

SAMPLES = Path(__file__).parents[1] / "data_samples"


def needs(*programs):
    missing = [name for name in programs if shutil.which(name) is None]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


@pytest.fixture(scope="session")
def samples_out(tmp_path_factory):
    """The sample recordings' stores, with the pixel layer. Tests must not change them."""
    out = tmp_path_factory.mktemp("samples")
    assert not pegasus.encode_many(SAMPLES, out, settings=pegasus.Settings(pixels=True)).problems
    return out


@pytest.fixture(scope="session")
def recording(samples_out):
    return pegasus.load(samples_out / "web-table-7-fast-106.mp4.zarr")


@pytest.fixture
def store_copy(recording, tmp_path):
    return shutil.copytree(recording.path, tmp_path / "copies" / "copy.zarr")


@pytest.fixture
def cli():
    """Runs the command in this process, and fails on a traceback."""
    return lambda *arguments: CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
