"""`pegasus search`."""

import json
import shutil

import cv2
import numpy as np
import pytest
import skimage.data
from open_clip.tokenizer import HFTokenizer

import pegasus
from clips import write_clip
from pegasus.searching import shards
from pegasus.tokens.text_tower import TextTower
from videos import film

PHOTOS = {
    "a cat": "chelsea",
    "a cup of coffee": "coffee",
    "an astronaut": "astronaut",
    "a rocket on its launch pad": "rocket",
}


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    """Stores whose videos are gone, so that nothing can be decoded."""
    folder = tmp_path_factory.mktemp("slides")
    photos = [cv2.resize(getattr(skimage.data, name)(), (320, 192)) for name in PHOTOS.values()]
    for name, first in (("a", 0), ("b", 2)):
        write_clip(folder / f"in/{name}.mp4", film(lambda time_s, first=first: photos[first + int(time_s // 4)], 8, 5))
    pegasus.encode_many(folder / "in", folder / "out")
    shutil.rmtree(folder / "in")
    return folder / "out"


def test_a_phrase_finds_its_moment(cli, slides):
    searcher = pegasus.Searcher(slides)
    for index, phrase in enumerate(PHOTOS):
        best = searcher.by_text(phrase)[0]
        assert (best.store.name, best.time_s // 4) == ("ab"[index // 2] + ".mp4.zarr", index % 2)
    rows = [json.loads(line) for line in cli("search", slides, "a cat", "--json", "-n", 3).stdout.splitlines()]
    assert len(rows) == 3 and rows[0]["store"].endswith("a.mp4.zarr") and rows[0]["score"] > rows[1]["score"]


def test_phrases_are_tokenized_as_open_clip_does():
    pytest.importorskip("transformers")
    files, texts = pegasus.Model().files, ["A Save-As dialog!", "word " * 200, "überall </s> 設定"]
    expected = HFTokenizer(str(files.file("tokenizer.json").parent), 64, clean="canonicalize")(texts)
    assert (TextTower(files)._token_ids(texts) == expected).all()


def test_a_rescaled_screenshot_finds_its_screen(cli, samples_out, recording, tmp_path):
    searcher, found = pegasus.Searcher(samples_out, index_folder=tmp_path / "index"), 0
    for event in recording.events[::2]:
        screen = recording.reconstruct(event.after_s)
        best = searcher.by_image(cv2.resize(screen, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA))[0]
        found += best.store == recording.path and cv2.PSNR(recording.reconstruct(best.time_s), screen) > 40
    assert found >= len(recording.events[::2]) - 1
    cv2.imwrite(str(tmp_path / "shot.png"), screen[..., ::-1])
    result = cli("search", samples_out, "--image", tmp_path / "shot.png", "--index", tmp_path / "index")
    assert recording.path.name in result.stdout.splitlines()[0]


def test_the_index_follows_the_folder(slides, tmp_path):
    folder = shutil.copytree(slides, tmp_path / "out")
    assert pegasus.search(folder, "a cat")[0].store.name == "a.mp4.zarr"
    (folder / "a.mp4.zarr").rename(folder / "c.mp4.zarr")
    assert {hit.store.name for hit in pegasus.search(folder, "a cat")} == {"b.mp4.zarr", "c.mp4.zarr"}
    for file in folder.glob("_pegasus/search/*.arrow"):
        file.write_bytes(b"damaged")
    assert len(pegasus.Searcher(folder).by_image(skimage.data.chelsea())) == 4


def test_the_quantised_index_agrees_with_a_plain_scan(recording, tmp_path):
    rng, real = np.random.default_rng(0), recording.store.read("embeddings").astype(np.float32)
    vectors = real[rng.integers(len(real), size=(20_000, 3))].mean(axis=1).astype(np.float16)
    times_s = np.arange(len(vectors), dtype=float)
    shard = shards._write(tmp_path / "shard-a.arrow", {("a", 0): (times_s, times_s, vectors)})
    assert shard.quantised
    for query in TextTower(pegasus.Model().files).embed(["a table", "a menu", "a dialog"]):
        assert [row[2] for row in shard.nearest(query, 5)] == np.argsort(-(vectors.astype(np.float32) @ query))[
            :5
        ].tolist()


def test_what_cannot_be_searched_is_named(cli, slides, tmp_path):
    folder = shutil.copytree(slides, tmp_path / "out")
    pegasus.encode(write_clip(tmp_path / "a.mp4"), folder / "bare.zarr", settings=pegasus.Settings(embeddings=False))
    result = cli("search", folder, "a cat")
    assert result.exit_code == 1 and "bare.zarr" in result.stderr and "a.mp4.zarr" in result.stdout
    assert "a.mp4: not an image" in cli("search", slides, "--image", tmp_path / "a.mp4").stderr
    assert cli("search", slides).exit_code == cli("search", slides, " ").exit_code == 2
