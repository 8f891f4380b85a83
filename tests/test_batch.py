"""Folders: what is found, what is skipped, and what is never touched."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zarr

import pegasus
from clips import files_under, screens, write_clip
from pegasus.batch import scan_process


@pytest.fixture
def videos(tmp_path):
    for seed, name in enumerate(["b.mp4", "c.mp4"]):
        write_clip(tmp_path / "in" / name, seed=seed)
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def names_in(folder):
    return sorted(entry.name for entry in folder.iterdir())


def statuses(report):
    return {outcome.job.name.removesuffix(".zarr"): outcome.status for outcome in report.outcomes}


def test_ordinary_folders(tmp_path):
    folder = tmp_path / "录屏"
    names = ["a.mp4", "a.mkv", "sub/UP.MP4", "ééé 1 [x]*?#::.mp4", os.fsdecode(b"latin\xe9.mp4")]
    for name in names:
        write_clip(folder / name)
    (folder / "._a.mp4").write_bytes(b"\0\5\x16\7")
    (folder / "notes.txt").write_text("not a video")
    (folder / "sub/loop").symlink_to(folder)
    (folder / "sub/up").symlink_to(tmp_path)
    for status in ("encoded", "skipped"):
        assert statuses(pegasus.encode_many(folder, folder / "out")) == dict.fromkeys(names, status)
    dataset = pegasus.TokenDataset(folder / "out")
    assert [len(set(dataset[index]["event"])) for index in range(len(dataset))] == [3] * len(names)


def test_one_frame_is_a_state(tmp_path):
    recording = pegasus.encode(write_clip(tmp_path / "a.mp4", screens(seconds=0.2)), tmp_path / "a.zarr")
    assert not recording.events and set(recording.sequence().kind) == {"grid", "keyframe", "separator"}


def test_bad_files_are_listed_and_the_others_finish(videos, out, cli):
    (videos / "empty.mp4").touch()
    (videos / "cut.mp4").write_bytes((videos / "b.mp4").read_bytes()[:2000])
    result = cli("encode", videos, videos.parent / "absent.mp4", "-o", out)
    assert result.exit_code == 1 and result.stdout.startswith("2 encoded, 3 failed")
    assert all(result.stderr.count(name) == 1 for name in ("empty.mp4", "cut.mp4", "absent.mp4"))
    failures = [json.loads(line) for line in (out / "_pegasus/failures.jsonl").read_text().splitlines()]
    assert len(failures) == 3 and any("is empty" in failure["cause"] for failure in failures)
    assert names_in(out) == ["_pegasus", "b.mp4.zarr", "c.mp4.zarr"]
    (videos / "empty.mp4").unlink()
    (videos / "cut.mp4").unlink()
    assert cli("encode", videos, "-o", out).exit_code == 0 and not (out / "_pegasus/failures.jsonl").exists()


def test_a_cut_off_video_keeps_what_decodes_and_stays_marked(tmp_path, out, cli):
    video = write_clip(tmp_path / "cut.mkv", screens(changes_s=(1, 3, 18), seconds=20))
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    assert "1 encoded, 1 partial" in str(pegasus.encode_many(video, out))
    recording, again = pegasus.load(out / "cut.mkv.zarr"), cli("encode", video, "-o", out)
    assert recording.partial and [event.start_s for event in recording.events] == [1, 3]
    assert again.exit_code == 1 and "cut off at" in again.stderr


def test_two_inputs_for_one_output_are_refused_before_any_work(videos, out, cli):
    result = cli("encode", videos, write_clip(videos.parent / "other/b.mp4"), "-o", out)
    assert result.exit_code == 2 and "would both be written" in result.stderr and not out.exists()


def test_resume_goes_by_identity_and_not_by_position(videos, out):
    pegasus.encode_many(videos, out)
    write_clip(videos / "a.mp4")
    write_clip(videos / "b.mp4", seed=9)
    os.utime(videos / "c.mp4", (0, 0))
    assert statuses(pegasus.encode_many(videos, out)) == {"a.mp4": "encoded", "b.mp4": "encoded", "c.mp4": "skipped"}


def test_a_store_made_differently_is_replaced_only_on_request(videos, out):
    pegasus.encode_many(videos, out)
    before, pixels = files_under(out / "b.mp4.zarr"), pegasus.Settings(pixels=True)
    assert "other settings (pixels)" in pegasus.encode_many(videos, out, settings=pixels).problems[0].error
    assert (
        "another video" in pegasus.encode_many(write_clip(videos.parent / "other/b.mp4", seed=5), out).problems[0].error
    )
    assert files_under(out / "b.mp4.zarr") == before
    for status in ("encoded", "skipped"):
        assert set(statuses(pegasus.encode_many(videos, out, settings=pixels, overwrite=True)).values()) == {status}
    (out / "b.mp4.zarr/tokens/c.0.0").unlink()
    assert statuses(pegasus.encode_many(videos, out, settings=pixels, overwrite=True)) == {
        "b.mp4": "encoded",
        "c.mp4": "skipped",
    }


@pytest.mark.parametrize("foreign", ["file", "folder", "zarr", "note in a store"])
def test_what_pegasus_did_not_write_is_never_replaced(videos, out, foreign):
    store = out / "b.mp4.zarr"
    out.mkdir()
    if foreign == "file":
        store.write_text("mine")
    elif foreign == "zarr":
        zarr.open_group(store, mode="w").create_array("tokens", data=np.ones(3))
    else:
        store.mkdir() if foreign == "folder" else pegasus.encode(videos / "c.mp4", store)
        (store / "notes.txt").write_text("mine")
    before = files_under(out)
    assert statuses(pegasus.encode_many(videos / "b.mp4", out, overwrite=True)) == {"b.mp4": "failed"}
    assert before.items() <= files_under(out).items()


def test_two_runs_on_one_folder_encode_each_video_once(videos, out):
    with ThreadPoolExecutor(2) as pool:
        reports = list(pool.map(lambda _: pegasus.encode_many(videos, out), range(2)))
    assert (
        sorted(outcome.status for report in reports for outcome in report.outcomes) == ["encoded"] * 2 + ["skipped"] * 2
    )
    assert names_in(out) == ["_pegasus", "b.mp4.zarr", "c.mp4.zarr"]


def test_concurrent_shards_cover_the_folder_and_lose_no_index_rows(videos, out):
    import pyarrow.parquet

    for index in range(4):
        shutil.copy(videos / "b.mp4", videos / f"{index}.mp4")
    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(lambda index: pegasus.encode_many(videos, out, shard=(index, 3)), range(3)))
    assert sum(len(report.outcomes) for report in reports) == 6 and max(len(report.outcomes) for report in reports) < 6
    assert sorted(pyarrow.parquet.read_table(out / "_pegasus/index")["path"].to_pylist()) == sorted(
        f"{name}.zarr" for name in names_in(videos)
    )


def faulty_decoder(monkeypatch, fault):
    """Run `fault` in the scanning process when it comes to b.mp4."""
    program = f"""
import av, os, time
from pegasus.batch import cutting, scan_process
class Faulty(cutting.Video):
    def _frames(self, *opened):
        for index, frame in enumerate(super()._frames(*opened)):
            if self.path.name == "b.mp4" and index == 10:
                {fault}
            yield frame
cutting.Video = Faulty
scan_process.serve()"""
    monkeypatch.setattr(scan_process, "PROGRAM", program)


@pytest.mark.parametrize(("fault", "cause"), [("os.kill(os.getpid(), 11)", "crashed"), ("time.sleep(999)", "hung")])
def test_a_decoder_that_crashes_or_hangs_costs_one_file(videos, out, monkeypatch, fault, cause):
    faulty_decoder(monkeypatch, fault)
    report = pegasus.encode_many(videos, out, stall_s=15 if cause == "hung" else 120)
    assert statuses(report) == {"b.mp4": "failed", "c.mp4": "encoded"} and cause in report.problems[0].error
    assert names_in(out) == ["_pegasus", "c.mp4.zarr"]


def test_a_read_error_is_retried_and_never_saved(videos, out, monkeypatch):
    marker = videos / "failed once"
    fail = f"av.error.err_check({-errno.EIO})"
    faulty_decoder(monkeypatch, f"if not os.path.exists('{marker}'): os.mkdir('{marker}'); {fail}")
    assert not pegasus.encode_many(videos / "b.mp4", out).problems
    recording = pegasus.load(out / "b.mp4.zarr")
    assert marker.exists() and not recording.partial and len(recording.events) == 2


def test_a_full_disk_leaves_the_old_store_whole(videos, out, monkeypatch):
    def no_space(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    pegasus.encode(videos / "b.mp4", out / "b.zarr")
    before = files_under(out)
    monkeypatch.setattr(os, "fsync", no_space)
    with pytest.raises(pegasus.StoreError, match=r"b\.mp4.*No space left"):
        pegasus.encode(videos / "b.mp4", out / "b.zarr", settings=pegasus.Settings(pixels=True), overwrite=True)
    assert files_under(out) == before


def test_a_dry_run_estimates_and_writes_nothing(videos, out):
    from pegasus.batch.estimate import estimate
    from pegasus.tokens.model import default_model

    for index in range(10):
        shutil.copy(videos / "b.mp4", videos / f"{index}.mp4")
    guess = estimate([videos], out, pegasus.Settings(), default_model(), False, (0, 1))
    assert not out.exists() and guess.videos == 12
    report = pegasus.encode_many(videos, out)
    assert guess.video_s == pytest.approx(report.totals("encoded").duration_s, rel=0.2)
    assert guess.store_bytes == pytest.approx(sum(map(len, files_under(out).values())), rel=0.2)
