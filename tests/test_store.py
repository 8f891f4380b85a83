"""The format and the sequences read from it."""

import json
from dataclasses import asdict

import numpy as np
import pytest
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

import pegasus
from clips import assert_identical
from pegasus.geometry import Box
from pegasus.store.format import BackboneInfo, Provenance, encode_record
from pegasus.store.writer import StoreWriter
from pegasus.tokens.grid import Grid
from pegasus.tokens.positions import Basis
from pegasus.tokens.steps import EncodedStep, RecordedEvent, Step, Tokens

GRID = Grid(160, 96, 4, 2, 64, (48, 96))


def invented_steps(count, seed):
    """Steps whose cell tokens are a function of their embedding's number, as real ones are."""
    rng = np.random.default_rng(seed)
    palette = rng.normal(size=(997, 256)).astype(np.float16)
    cells, made = np.arange(len(GRID)), len(GRID)
    for index in range(count):
        event, regions, first = None, np.full((4, 2), -1), made * bool(index)
        if index and rng.random() < 0.8:
            corners = rng.integers(0, (100, 40), (rng.integers(5), 2)).tolist()
            boxes = tuple(Box(x, y, x + int(rng.integers(1, 60)), y + int(rng.integers(1, 57))) for x, y in corners)
            boxes = (Box(40, 0, 80, 48), *boxes[1:]) if rng.random() < 0.3 else boxes
            pointer = (3, 4) if rng.random() < 0.5 else None
            event = RecordedEvent(
                index,
                index + 0.5,
                boxes,
                pointer=pointer,
                flags=("cut",) * (index % 2),
                before_s=index - 0.1,
                after_s=index + 0.6,
            )
            cells = np.where(rng.random(len(GRID)) < 0.3, rng.integers(0, made + 1, len(GRID)), cells)
            regions[: len(boxes)], made = made, made + 1
        vectors = palette[rng.integers(997, size=7)]
        deltas = vectors[: len(event.boxes) if event else 0, :128]
        tokens = Tokens(palette[cells % 997], vectors[4 : 4 if event else 5], deltas, vectors[5 : 7 if event else 5])
        yield EncodedStep(
            Step(float(index), event, GRID, cells, regions, -1 if event else 0),
            np.zeros((made - first, 8), np.float16),
            tokens,
        )


def open_writer(path):
    basis = Basis(np.random.default_rng(0).normal(size=(Basis.ROWS, 256)).astype(np.float16))
    backbone = BackboneInfo("invented", "0", 8, "cpu", "fp32")
    return StoreWriter(path, GRID, Provenance(asdict(pegasus.Settings()), "invented", backbone, "0", basis))


def write_store(path, steps):
    writer = open_writer(path)
    for step in steps:
        writer.add(step)
    writer.commit("complete", step.step.time_s + 1)
    return pegasus.load(path)


@pytest.fixture(scope="module")
def invented(tmp_path_factory):
    """Long enough to cross blocks and chunks."""
    steps = list(invented_steps(2500, 0))
    return steps, write_store(tmp_path_factory.mktemp("invented") / "long.zarr", steps)


def test_what_was_written_comes_back(invented):
    steps, recording = invented
    assert recording.events == [step.event for step in steps if step.event]
    full = recording.sequence()
    assert len(full) == recording.record.counts.tokens_full
    assert len(recording.sequence("compact")) == recording.record.counts.tokens_compact
    grids = np.stack([step.tokens.cells for step in steps])
    is_cell = full.kind == "grid"
    np.testing.assert_array_equal(full.tokens[is_cell], grids[full.step[is_cell], full.slot[is_cell]])
    for kind, name in (("summary", "summaries"), ("keyframe", "keyframe")):
        np.testing.assert_array_equal(
            full.tokens[full.kind == kind], np.concatenate([getattr(step.tokens, name) for step in steps])
        )
    deltas = np.concatenate([step.tokens.deltas for step in steps]).astype(float)
    np.testing.assert_allclose(full.tokens[full.kind == "delta"], deltas @ full.basis.lift, atol=1e-4)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(start_s=st.floats(-5, 2600), length_s=st.floats(0, 400))
def test_any_slice_opens_with_the_grid_and_compact_expands_to_full(invented, start_s, length_s):
    steps, recording = invented
    full, compact = (
        recording.sequence(layout, start_s=start_s, end_s=start_s + length_s) for layout in ("full", "compact")
    )
    assert_identical(compact.expand(), full)
    before = [step for step in steps if step.step.time_s < start_s] or steps[:1]
    np.testing.assert_array_equal(compact.tokens[: len(GRID)], before[-1].tokens.cells)
    inside = [index for index, event in enumerate(recording.events) if start_s <= event.start_s < start_s + length_s]
    assert sorted(set(full.event) - {-1}) == inside


def test_compact_expands_to_full_on_a_real_recording(recording):
    assert len(recording.sequence("compact")) < 0.7 * len(recording.sequence("full"))
    for start_s in (None, 0, 3.3, 14.9):
        assert_identical(recording.sequence("compact", start_s=start_s).expand(), recording.sequence(start_s=start_s))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(budget=st.integers(1, 600), layout=st.sampled_from(["full", "compact"]))
def test_a_budget_is_met_and_summaries_go_last(recording, budget, layout):
    whole, cut = recording.sequence(layout), recording.sequence(layout, max_tokens=budget)
    assert len(cut) == min(budget, len(whole)) and (np.diff(cut.time_s) >= 0).all()
    assert np.count_nonzero(cut.kind == "summary") == min(budget, 2 * len(recording.events))
    assert len(set(cut.event) - {-1}) == min(budget, len(recording.events))


def test_repeated_cells_are_the_first_to_go(recording):
    compact = recording.sequence("compact")
    assert_identical(recording.sequence("full", max_tokens=len(compact)), compact)


def test_plain_zarr_reads_the_same_arrays(recording):
    group = zarr.open(recording.path, mode="r")
    assert group.attrs["pegasus_format"] == 1 and sorted(group.array_keys()) == sorted(recording.record.arrays)
    for name in group.array_keys():
        np.testing.assert_array_equal(group[name][:], recording.store.read(name))


def test_a_store_holds_no_absolute_path(recording):
    assert not recording.record.source.path.startswith("/")
    assert '"/' not in (recording.path / "zarr.json").read_text()


def test_files_stay_few(tmp_path):
    recording = write_store(tmp_path / "many.zarr", invented_steps(30_000, 1))
    assert sum(file.is_file() for file in recording.path.rglob("*")) < 30_000 / 40


def test_a_store_that_is_still_being_written_reads_up_to_its_last_commit(tmp_path):
    steps, writer = list(invented_steps(3000, 2)), open_writer(tmp_path / "live.zarr")
    for index, step in enumerate(steps):
        writer.add(step)
        if index == 99:
            writer.commit("writing", 100)
    live = pegasus.load(tmp_path / "live.zarr")
    assert live.partial
    assert_identical(live.sequence(), write_store(tmp_path / "whole.zarr", steps[:100]).sequence())


@pytest.mark.parametrize("name", ["steps/c.0.0", "rows/c.0.0.0", "tokens/c.0.0", "deltas/c.0.0", "basis/c.0.0"])
@pytest.mark.parametrize("damage", ["missing", "altered", "cut", "empty"])
def test_a_damaged_chunk_never_reads(store_copy, cli, name, damage):
    file = store_copy / name
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0x10
    file.unlink() if damage == "missing" else file.write_bytes(data[: {"cut": 100, "empty": 0}.get(damage)])
    with pytest.raises(pegasus.StoreError, match=f"copy.zarr: damaged: {name}"):
        pegasus.load(store_copy).sequence()
    result = cli("verify", store_copy.parent)
    assert result.exit_code == 1 and name in result.stderr


def test_absurd_sizes_are_refused(store_copy):
    metadata = json.loads((store_copy / "tokens/zarr.json").read_text())
    (store_copy / "tokens/zarr.json").write_text(json.dumps(metadata | {"shape": [10**15, 256]}))
    with pytest.raises(pegasus.StoreError, match="`tokens` claims a shape"):
        pegasus.load(store_copy)


def test_a_record_that_claims_an_absurd_grid_is_refused(store_copy):
    record = pegasus.load(store_copy).record
    record.grid["columns"] = 10**9
    (store_copy / "zarr.json").write_bytes(encode_record(record))
    with pytest.raises(pegasus.StoreError, match="impossible"):
        pegasus.load(store_copy)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"complete"', '"partial"', "checksum"),
        ('"pegasus_format": 1', '"pegasus_format": 2', "newer Pegasus"),
        ("{", "[", "cannot be read"),
    ],
)
def test_an_altered_record_is_refused(store_copy, old, new, message):
    file = store_copy / "zarr.json"
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(pegasus.StoreError, match=message):
        pegasus.load(store_copy)


def test_wrong_arguments_are_named(recording):
    for options, message in (
        ({"layout": "dense"}, "layout"),
        ({"start_s": 5, "end_s": 1}, "start_s"),
        ({"max_tokens": 0}, "max_tokens"),
    ):
        with pytest.raises(ValueError, match=message):
            recording.sequence(**options)
