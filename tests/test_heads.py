"""Training heads, applying them to stores, and measuring them."""

import json
import shutil

import numpy as np
import pytest

import pegasus
from clips import assert_same_tokens, cosines, files_under, write_clip
from conftest import SAMPLES
from pegasus_train import loop
from pegasus_train.heads import train_heads


@pytest.fixture(scope="module")
def heads(samples_out, tmp_path_factory):
    return train_heads(samples_out, tmp_path_factory.mktemp("heads") / "mine.safetensors").file


def test_training_is_seeded_and_resumes_to_the_same_weights(samples_out, heads, tmp_path, monkeypatch):
    saves, save = [], loop._save

    def save_then_stop(*arguments):
        save(*arguments)
        saves.append(arguments[2:])
        if len(saves) in (2, 10):
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "_save", save_then_stop)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train_heads(samples_out, tmp_path / "again")
    assert train_heads(samples_out, tmp_path / "again").file.fingerprint == heads.fingerprint
    assert len(saves) == len(set(saves)) and [file.name for file in tmp_path.iterdir()] == ["again"]
    assert train_heads(samples_out, tmp_path / "other", seed=1).file.fingerprint != heads.fingerprint


def test_reprojecting_equals_encoding_with_the_new_heads(recording, store_copy, heads, tmp_path, cli):
    assert cli("reproject", store_copy.parent, "--heads", heads.path).stdout.startswith("1 reprojected")
    fresh = pegasus.encode(
        SAMPLES / "web-table-7-fast-106.mp4", tmp_path / "fresh.zarr", model=pegasus.Model(heads=heads.path)
    )
    changed = pegasus.load(store_copy)
    assert (
        cosines(changed.sequence(), fresh.sequence()).min()
        >= 0.999
        > cosines(changed.sequence(), recording.sequence()).min()
    )
    np.testing.assert_array_equal(changed.reconstruct(9), recording.reconstruct(9))
    pegasus.reproject(store_copy)
    assert_same_tokens(pegasus.load(store_copy).sequence(), recording.sequence())


def test_a_replacement_that_was_killed_half_way_loses_nothing(recording, store_copy):
    (store_copy.parent / ".copy.zarr.pegasus-work").mkdir()
    store_copy.rename(store_copy.parent / ".copy.zarr.pegasus-work/old")
    assert [outcome.status for outcome in pegasus.reproject(store_copy.parent)] == ["skipped"]
    assert files_under(store_copy) == files_under(recording.path)


def test_stores_without_embeddings_cannot_be_reprojected(heads, tmp_path, cli):
    store = pegasus.encode(
        write_clip(tmp_path / "a.mp4"), tmp_path / "a.zarr", settings=pegasus.Settings(embeddings=False)
    )
    result = cli("reproject", store.path, "--heads", heads.path)
    assert result.exit_code == 1 and "without embeddings" in result.stderr and len(pegasus.load(store.path).sequence())


def test_heads_for_other_sizes_are_trained_from_a_folder_of_videos(tmp_path, cli):
    (tmp_path / "small.toml").write_text("[tokens]\ncell_px = 32\nregion_px = [32]\nkeyframe_px = 32\n")
    options = "--settings", tmp_path / "small.toml"
    assert cli("train", "heads", SAMPLES, "-o", tmp_path / "small", *options).exit_code == 0
    assert cli("train", "heads", SAMPLES, "-o", tmp_path / "small", *options).exit_code == 2
    arguments = "encode", write_clip(tmp_path / "a.mp4"), "-o", tmp_path / "out"
    assert "trained for backbone" in cli(*arguments, *options).stderr
    assert "trained for backbone" in cli(*arguments, "--heads", tmp_path / "small").stderr
    assert cli(*arguments, *options, "--heads", tmp_path / "small").exit_code == 0


def test_the_shipped_heads_beat_their_baselines_on_the_samples(samples_out, tmp_path, cli):
    moved = shutil.copytree(samples_out, tmp_path / "deeper/out")
    assert "--video" in cli("eval", "fidelity", moved).stderr
    scores = json.loads(cli("eval", "fidelity", moved, "--video-root", SAMPLES, "--gallery", 10, "--json").stdout)
    assert scores["retrieval_gallery"] == 10 and scores["retrieval_top1"] >= max(
        0.9, scores["retrieval_top1_uniform_1fps"]
    )
    assert scores["delta_error_removed"] > scores["delta_error_removed_pca"] + 0.05
    assert scores["summary_auc"] > 0.95 and scores["psnr_db"] > 45 and scores["ssim"] > 0.99
    assert scores["budgets"][0]["retrieval_top1"] < scores["budgets"][-1]["retrieval_top1"]
