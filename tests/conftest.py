import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

import pegasus
from pegasus_cli.main import main

SAMPLES = Path(__file__).parents[1] / "data_samples"
SMALL_VLM = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"

multiprocessing.set_forkserver_preload(["torch"])  # or each DataLoader worker would import it anew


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


@pytest.fixture(scope="session")
def small_vlm():
    pytest.importorskip("transformers")
    return pegasus.open_vlm(SMALL_VLM)


@pytest.fixture(scope="session")
def real_endpoint(small_vlm, tmp_path_factory):
    """The OpenAI-compatible server of transformers, on loopback, with a copy of the model that does not tile images."""
    pytest.importorskip("uvicorn")
    folder = tmp_path_factory.mktemp("served")
    small_vlm.model.save_pretrained(folder)
    small_vlm.processor.save_pretrained(folder)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        folder,
        "--host",
        address[0],
        "--port",
        str(address[1]),
    ]
    with subprocess.Popen(command, env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}) as server:
        while server.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(address):
                    break
            time.sleep(0.2)
        yield ["--endpoint", "http://{}:{}/v1".format(*address), "--vlm", folder]
        server.kill()


@pytest.fixture
def cli():
    """Runs the command in this process, and fails on a traceback."""
    return lambda *arguments: CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
