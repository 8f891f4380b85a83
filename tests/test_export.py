"""`pegasus export`, read back with other people's readers."""

import csv
import json
import shutil

import av
import numpy as np
import pytest
import webdataset
from safetensors.numpy import load_file

import pegasus
from clips import files_under, write_clip

TYPED = '=HYPERLINK("x"), <b>a --> b</b> & é'


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    write_clip(folder / "in/@a.mp4").with_suffix(".jsonl").write_text(
        json.dumps({"t": 0.95, "type": "type", "text": TYPED})
    )
    pegasus.build_dataset(folder / "in", folder / "out", options=pegasus.LabelOptions(text="all", offset_s=0))
    return folder / "out"


def test_csv_cells_are_never_formulas(cli, typed, tmp_path):
    assert cli("export", typed, "-o", tmp_path / "events.CSV").exit_code == 0
    rows = list(csv.DictReader((tmp_path / "events.CSV").open(encoding="utf-8-sig", newline="")))
    assert [(row["recording"], row["start_s"], row["text"]) for row in rows] == [
        ("'@a.mp4", "1.0", f"'{TYPED}"),
        ("'@a.mp4", "2.4", ""),
    ]


def test_a_player_reads_the_subtitles_as_text(typed, tmp_path):
    (file,) = pegasus.export(typed / "@a.mp4.zarr", tmp_path / "a.vtt")
    with av.open(str(file)) as container:
        cues = [
            (packet.pts * packet.time_base, packet.decode()[0].dialogue.decode())
            for packet in container.demux()
            if packet.size
        ]
    assert [float(time_s) for time_s, _ in cues] == [1.0, 2.4] and TYPED in cues[0][1]


def test_shards_hold_the_stores_that_a_dataset_left_out(typed, tmp_path):
    folder = shutil.copytree(typed, tmp_path / "out")
    shutil.copytree(folder / "@a.mp4.zarr", folder / "b.mp4.zarr")
    shards = map(str, pegasus.export(folder, tmp_path / "shards", "webdataset"))
    assert [each["json"]["recording"] for each in webdataset.WebDataset(list(shards), shardshuffle=False).decode()] == [
        "@a.mp4",
        "b.mp4",
    ]


def test_safetensors_hold_the_sequence(samples_out, recording, tmp_path):
    assert len(pegasus.export(samples_out, tmp_path, "safetensors", layout="compact")) == 3
    arrays, sequence = load_file(tmp_path / f"{recording.path.stem}.safetensors"), recording.sequence("compact")
    np.testing.assert_allclose(arrays["tokens"], sequence.tokens, atol=1e-3)
    assert (arrays["box"] == sequence.box).all() and (arrays["kind"] == sequence.kind_index).all()


def test_shards_keep_to_their_size_and_hold_every_event(cli, samples_out, tmp_path):
    options = "--format", "webdataset", "--max-tokens", 256
    shards = cli("export", samples_out, "-o", tmp_path, *options, "--shard-size", "0.3 MB").stdout.splitlines()
    assert len(shards) > 2 and all(file.stat().st_size <= 300_000 for file in tmp_path.iterdir())
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode())
    events = {
        (sample["json"]["recording"], event) for sample in samples for event in sample["npz"]["event"] if event >= 0
    }
    assert len(events) == sum(len(pegasus.load(store).events) for store in samples_out.glob("*.zarr"))
    before = files_under(tmp_path)
    assert cli("export", samples_out, "-o", tmp_path, *options).exit_code == 2
    assert cli("export", samples_out, "-o", tmp_path, *options, "--shard-size", "1k", "--overwrite").exit_code == 2
    assert files_under(tmp_path) == before
    assert (
        cli("export", samples_out, "-o", tmp_path, *options, "--overwrite").exit_code == 0
        and len(files_under(tmp_path)) == 1
    )
