"""A real Ray cluster of two nodes, and a real S3 server, both on loopback."""

import shutil
import socket
import subprocess
import threading
import time

import pytest

import pegasus
from clips import assert_same_tokens, files_under, write_clip
from pegasus.locations import locate


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    for seed in range(12):
        write_clip(folder / "in" / f"{seed % 2}/{seed}.mp4", seed=seed)
    pegasus.encode_many(folder / "in", folder / "out")
    return folder


def assert_same_stores(out, plain):
    for store in plain.glob("out/*/*.zarr"):
        other = pegasus.load(f"{out}/{store.relative_to(plain / 'out')}")
        assert_same_tokens(other.sequence(), pegasus.load(store).sequence())


def test_ray_gives_the_same_tokens_though_a_node_is_killed(plain, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on any system, this keeps Ray on loopback
    cluster_utils = pytest.importorskip("ray.cluster_utils")
    options = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    cluster = cluster_utils.Cluster(initialize_head=True, head_node_args=options | {"include_dashboard": False})
    doomed, out, killed = cluster.add_node(**options), tmp_path / "out", threading.Event()

    def kill_when_both_are_at_work():
        while not (len(list(out.glob("*/.*work"))) == 2 and list(out.glob("*/*.zarr"))):
            time.sleep(0.01)
        doomed.kill_raylet()
        killed.set()

    threading.Thread(target=kill_when_both_are_at_work, daemon=True).start()
    try:
        report = pegasus.encode_many(plain / "in", out, ray_address=cluster.address)
    finally:
        cluster.shutdown()
    assert killed.is_set() and not report.problems and len(report.outcomes) == 12
    assert not list(out.glob("*/.*")) and len(pegasus.TokenDataset(out)) == 12
    assert_same_stores(out, plain)


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def test_a_cluster_that_is_not_there_is_named(plain, tmp_path, cli):
    pytest.importorskip("ray")
    result = cli("encode", plain / "in", "-o", tmp_path, "--ray", f"127.0.0.1:{free_ports(1)[0]}")
    assert result.exit_code == 2 and "no Ray cluster answers" in result.stderr


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    s3fs = pytest.importorskip("s3fs")
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on the PATH")
    names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    folder = tmp_path_factory.mktemp("weed")
    arguments = [
        "weed",
        "server",
        "-s3",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.volumeSizeLimitMB=64",
    ]
    arguments += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    arguments += [f"{name}={port}" for name, port in zip(names, ports, strict=True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ACCESS_KEY_ID", "test")
        patch.setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports[0]}")
        patch.setenv("no_proxy", "127.0.0.1")
        with subprocess.Popen(arguments, cwd=folder, stderr=subprocess.DEVNULL) as server:
            try:
                for _ in range(120):
                    with socket.socket() as probe:
                        if not probe.connect_ex(("127.0.0.1", ports[0])):
                            break
                    time.sleep(0.5)
                s3fs.S3FileSystem().mkdir("videos")
                yield "s3://videos"
            finally:
                server.kill()


def test_from_and_to_s3(bucket, plain, cli):
    for name, data in (files_under(plain / "in") | {"bad.mp4": b"not a video"}).items():
        (locate(f"{bucket}/in") / name).write_bytes(data)
    report = pegasus.encode_many(f"{bucket}/in", f"{bucket}/out")
    assert [outcome.error.split(": ")[0] for outcome in report.problems] == [f"{bucket}/in/bad.mp4"]
    assert_same_stores(f"{bucket}/out", plain)
    assert pegasus.load(f"{bucket}/out/0/0.mp4.zarr").record.source.path == "../../in/0/0.mp4"
    assert len(pegasus.TokenDataset(f"{bucket}/out")) == 12 and cli("verify", f"{bucket}/out").exit_code == 0

    locate(f"{bucket}/in/bad.mp4").unlink()
    locate(f"{bucket}/out/0/0.mp4.zarr/zarr.json").unlink()  # as an upload that was stopped leaves it
    with pytest.raises(pegasus.StoreError, match="never finished"):
        pegasus.load(f"{bucket}/out/0/0.mp4.zarr")
    assert str(pegasus.encode_many(f"{bucket}/in", f"{bucket}/out")).startswith("1 encoded, 11 already done:")
    assert not locate(f"{bucket}/out/_pegasus/failures.jsonl").exists()
    assert_same_stores(f"{bucket}/out", plain)
