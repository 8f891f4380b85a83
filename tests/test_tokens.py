"""The token stage, with the real backbone: each fast path against a plain computation."""

from contextlib import closing

import numpy as np
import open_clip
import pytest
import torch

import pegasus
from clips import cosines, screens, write_clip
from conftest import SAMPLES
from pegasus.geometry import Box
from pegasus.nn import TokenPositions
from pegasus.tokens.model import default_model
from pegasus.video import Video

TABLE = SAMPLES / "web-table-7-fast-106.mp4"


@pytest.fixture(scope="module")
def exact_model():
    model = pegasus.Model(precision="fp32")
    yield model
    model.close()


def stream(frames, end_s=0.0, **options):
    encoder = pegasus.Encoder(**options)
    steps = [step for time_s, rgb in frames for step in encoder.push(rgb, time_s)] + encoder.flush(end_s)
    return encoder, steps


def test_the_backbone_is_open_clips_siglip(exact_model):
    from PIL import Image

    image = next(iter(Video(TABLE))).picture.rgb((224, 224))
    model, _, prepare = open_clip.create_model_and_transforms("hf-hub:timm/ViT-B-16-SigLIP")
    with torch.inference_mode():
        plain = model.eval().encode_image(prepare(Image.fromarray(image))[None], normalize=True)[0].numpy()
    assert exact_model.embedder.embed([image])[0] @ plain > 0.999


def test_the_fast_precision_gives_the_same_tokens(recording, exact_model, tmp_path):
    exact = pegasus.encode(TABLE, tmp_path / "exact.zarr", model=exact_model)
    assert cosines(recording.sequence("compact"), exact.sequence("compact")).mean() >= 0.995
    fast, plain = (each.store.read("embeddings").astype(float) for each in (recording, exact))
    assert (fast * plain).sum(axis=1).mean() >= 0.995


def test_reuse_gives_the_same_tokens_for_less_work(recording, tmp_path):
    settings = pegasus.Settings(tokens=pegasus.TokenSettings(reuse=False))
    plain = pegasus.encode(TABLE, tmp_path / "plain.zarr", settings=settings)
    assert cosines(recording.sequence(), plain.sequence()).mean() >= 0.995
    assert recording.record.counts.embeddings < 0.7 * plain.record.counts.embeddings


def test_streaming_gives_the_same_tokens_as_a_batched_file(recording):
    video = Video(TABLE)
    encoder, steps = stream(((frame.time_s, frame.picture) for frame in video), end_s=recording.duration_s)
    assert [step.event for step in steps if step.event] == recording.events
    for layout in ("full", "compact"):
        assert cosines(encoder.sequence(steps, layout), recording.sequence(layout)).min() >= 0.999


def test_a_cell_token_is_the_projected_embedding_of_its_pixels(recording):
    sequence, model = recording.sequence(), default_model()
    cells = recording.store.grid.images(next(iter(Video(TABLE))).picture)
    plain = (
        np.concatenate([model.embedder.embed([cell]) for cell in cells[:8]]) @ model.heads.projection.weight.numpy().T
    )
    np.testing.assert_allclose(sequence.tokens[:8], plain, atol=0.03)


def test_each_event_has_its_deltas_two_summaries_and_a_separator(recording):
    sequence = recording.sequence()
    assert sequence.tokens.shape == (recording.record.counts.tokens_full, 256) and np.isfinite(sequence.tokens).all()
    for index, event in enumerate(recording.events):
        own = sequence.event == index
        assert list(sequence.kind[own][-3:]) == ["summary", "summary", "separator"]
        assert sequence.box[own & (sequence.kind == "delta")].tolist() == [list(box) for box in event.boxes]
        assert event.before_s < event.start_s <= event.end_s <= event.after_s


@pytest.mark.parametrize(
    ("size", "shape"),
    [
        ((1920, 1080), (8, 4)),
        ((1080, 1920), (4, 8)),
        ((3440, 1440), (8, 4)),
        ((5120, 1440), (10, 3)),
        ((1024, 768), (6, 5)),
        ((3, 2), (3, 2)),
    ],
)
def test_cells_suit_the_screen_and_tile_it(size, shape):
    encoder, steps = stream([(0, np.zeros((size[1], size[0], 3), np.uint8))])
    sequence = encoder.sequence(steps)
    cells = sequence.box[sequence.kind == "grid"]
    assert (len(set(cells[:, 0])), len(set(cells[:, 1]))) == shape
    assert (cells[:, 2:] - cells[:, :2]).prod(axis=1).sum() == size[0] * size[1]


def test_idle_time_gets_a_keyframe_every_15_s():
    encoder, steps = stream(screens(changes_s=(20,), seconds=70, fps=2))
    sequence = encoder.sequence(steps)
    assert sequence.time_s[sequence.kind == "keyframe"].tolist() == [0, 15, 36, 51, 66]


def test_keyframes_stay_in_order_when_frames_are_minutes_apart():
    (_, blank), (_, changed) = screens(changes_s=(1,), seconds=2, fps=1)
    encoder, steps = stream([(0, blank), (20, changed), (60, changed)], end_s=70)
    assert [(step.step.time_s, bool(step.event)) for step in steps] == [
        (0, False),
        (15, False),
        (20, True),
        (35, False),
        (50, False),
        (65, False),
    ]
    keyframes = encoder.sequence(steps).tokens[encoder.sequence(steps).kind == "keyframe"]
    assert np.array_equal(keyframes[0], keyframes[1]) and not np.array_equal(keyframes[1], keyframes[2])


class EverySecond:
    """A user's detector, which reports one box whatever happened."""

    def __init__(self, box=(0, 0, 8, 8)):
        self.box, self.last = box, None

    def push(self, frame, time_s):
        if time_s % 1:
            return []
        before, self.last = self.last, pegasus.Frame(time_s, frame)
        return [pegasus.Event(time_s, time_s, (self.box,), before, self.last)] if before else []

    def flush(self):
        return []


def test_a_users_detector_is_used_and_changes_outside_its_boxes_reach_the_grid(tmp_path):
    video = write_clip(tmp_path / "a.mp4")
    recording = pegasus.encode(video, tmp_path / "a.zarr", detector=EverySecond())
    assert [event.start_s for event in recording.events] == [1, 2, 3]
    compact = recording.sequence("compact")
    assert set(compact.event[compact.kind == "grid"]) == {-1, 0, 2}
    with pytest.raises(pegasus.StoreError, match="another detector"):
        pegasus.encode(video, tmp_path / "a.zarr")


def test_a_change_too_slow_to_see_in_one_step_still_reaches_the_grid():
    frames = [(time_s, np.full((64, 128, 3), 100, np.uint8)) for time_s in range(30)]
    for time_s, rgb in frames:
        rgb[40:42, 100:102] = 100 + 2 * time_s
    _, steps = stream(frames, detector=EverySecond())
    changed = np.flatnonzero(steps[0].step.cell_ids != steps[-1].step.cell_ids)
    assert len(changed) == 1 and 5 < len({step.step.cell_ids[changed[0]] for step in steps}) < len(steps) * 0.7


@pytest.mark.parametrize(("box", "cells"), [((0, 0, 1280, 768), 32), ((160, 192, 320, 384), 31)])
def test_a_page_load_keeps_its_grid_and_a_detailed_region_hides_its_cell(box, cells):
    encoder, steps = stream(screens(seconds=2, fps=1, size=(1280, 768)), detector=EverySecond(box))
    sequence = encoder.sequence(steps)
    assert np.count_nonzero((sequence.kind == "grid") & (sequence.event == 0)) == cells


def test_the_torch_module_adds_the_sequences_position_encoding(recording):
    batch = next(iter(torch.utils.data.DataLoader(pegasus.TokenDataset(recording.path))))
    module, sequence = TokenPositions(), recording.sequence()
    encoded = module(batch["tokens"], batch["kind"], batch["box"], batch["time_s"])[batch["mask"]]
    np.testing.assert_allclose(encoded.detach(), sequence.tokens + sequence.position_encoding, atol=1e-4)
    encoded.sum().backward()
    assert module.separator.grad.abs().sum() > 0


def test_heads_for_other_input_sizes_are_refused():
    with pytest.raises(pegasus.ModelError, match="trained for backbone"):
        pegasus.Encoder(pegasus.Settings(tokens=pegasus.TokenSettings(cell_px=224)))


def test_encoding_leaves_the_programs_torch_threads_alone(recording):
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads()


@pytest.mark.parametrize(
    ("frame", "time_s", "message"),
    [
        (np.zeros((8, 8, 3), np.uint8), 1, "size changed"),
        (np.zeros((16, 16, 3), np.uint8), -1, "must advance"),
        (np.zeros((16, 16)), 1, "uint8 RGB"),
    ],
)
def test_bad_frames_are_named(frame, time_s, message):
    encoder = pegasus.Encoder()
    encoder.push(np.zeros((16, 16, 3), np.uint8), 0)
    with pytest.raises(ValueError, match=message):
        encoder.push(frame, time_s)


@pytest.mark.parametrize("side_px", [48, 64, 128])
def test_an_embedding_does_not_depend_on_its_batch(side_px):
    frame = next(iter(Video(TABLE))).picture
    images = np.stack([frame.crop(Box(x, 80, x + 200, 280)).rgb((side_px, side_px)) for x in range(0, 900, 100)])
    with closing(pegasus.Model(device="cpu")) as model:
        embed = model.embedder.backbone.embed
        np.testing.assert_allclose(np.concatenate([embed(image[None]) for image in images]), embed(images), atol=1e-5)


def test_an_accelerators_half_precision_and_batches_give_the_same_embeddings(exact_model, monkeypatch):
    """That path's arithmetic and queueing, run on the CPU."""
    from pegasus.tokens import backbone, embedder

    rng = np.random.default_rng(0)
    frame = next(iter(Video(TABLE))).picture
    images = [
        frame.crop(Box(x, 80, x + 200, 280)).rgb((side, side))
        for x, side in zip(range(0, 800, 100), rng.choice([48, 64], 8), strict=True)
    ]
    plain = np.concatenate([exact_model.embedder.embed([image]) for image in images])
    monkeypatch.setattr(backbone, "_choose_precision", lambda *_: "fp16")
    monkeypatch.setattr(embedder, "CPU_BATCH_PIXELS", embedder.ACCELERATOR_BATCH_PIXELS)
    with closing(pegasus.Model(device="cpu")) as half:
        assert (half.embedder.embed(images).astype(float) * plain).sum(axis=1).min() > 0.995


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_same_tokens_as_the_cpu(recording, tmp_path):
    on_cpu = pegasus.encode(TABLE, tmp_path / "cpu.zarr", model=pegasus.Model(device="cpu", precision="fp32"))
    assert recording.record.backbone.precision == "fp16"
    assert cosines(recording.sequence(), on_cpu.sequence()).mean() >= 0.995
