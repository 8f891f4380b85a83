"""TokenDataset and the index behind it."""

import json
import shutil

import numpy as np
import pyarrow.compute as pc
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils.data import DataLoader, default_collate

import pegasus
from test_store import invented_steps, write_store


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    for seed, count in enumerate((1, 7, 300)):
        write_store(folder / f"{seed}" / "a.zarr", invented_steps(count, seed))
    return folder


def events_served(dataset):
    items = [dataset[index] for index in range(len(dataset))]
    return [
        (int(item["recording"]), event)
        for item in items
        for event in item["event"][item["kind"] == pegasus.KINDS.index("summary")][::2]
    ]


@settings(derandomize=True, deadline=None, max_examples=12, database=None)
@given(
    layout=st.sampled_from(["full", "compact"]),
    size=st.one_of(
        st.fixed_dictionaries({"events": st.integers(1, 50)}),
        st.fixed_dictionaries({"max_tokens": st.integers(40, 900)}),
    ),
)
def test_windows_serve_each_event_once_and_open_with_the_grid(folder, layout, size):
    dataset = pegasus.TokenDataset(folder, layout=layout, **size)
    counts = dataset.index.table["events"].to_pylist()
    assert events_served(dataset) == [(store, event) for store, count in enumerate(counts) for event in range(count)]
    for index in range(len(dataset)):
        item, (_, sequence) = dataset[index], dataset.window(index)
        assert (
            item["tokens"].shape == (size.get("max_tokens", dataset.length), 256)
            and not item["tokens"][~item["mask"]].any()
        )
        np.testing.assert_array_equal(item["tokens"][item["mask"]], sequence.tokens)
        assert list(sequence.kind[:8]) == ["grid"] * 8


def test_ranks_get_equal_shares_that_change_with_the_epoch(folder):
    ranks = [pegasus.TokenDataset(folder, events=5, shuffle=True, rank=rank, world_size=3) for rank in range(3)]
    first = events_served(ranks[0])
    assert len({len(rank) for rank in ranks}) == 1 and first != sorted(first)
    assert {each for rank in ranks for each in events_served(rank)} == set(events_served(pegasus.TokenDataset(folder)))
    ranks[0].set_epoch(1)
    assert events_served(ranks[0]) != first


def test_a_loader_with_workers_gives_the_same_batches(samples_out):
    dataset = pegasus.TokenDataset(samples_out, max_tokens=256)
    plain = np.stack([dataset[index]["tokens"] for index in range(len(dataset))])
    half = pegasus.TokenDataset(samples_out, max_tokens=256, half=True)[0]["tokens"]
    np.testing.assert_array_equal(half, plain[0].astype(np.float16), strict=True)
    batches = DataLoader(dataset, batch_size=3, num_workers=2)
    np.testing.assert_array_equal(np.concatenate([batch["tokens"] for batch in batches]), plain)


def reworked(items):
    batch = default_collate(items)
    batch["first"] = batch["tokens"][:, 0]
    batch["tokens"] *= 2
    batch["box"] = batch.pop("box").bfloat16()
    del batch["kind"]
    return batch


def rebuilt(items):
    batch = default_collate(items)
    return type(batch)({name: tensor + 1 for name, tensor in batch.items()})


@pytest.mark.parametrize(
    "options",
    [{}, {"collate_fn": reworked}, {"collate_fn": rebuilt}, {"persistent_workers": True}],
    ids=["default", "reworked", "rebuilt", "persistent"],
)
def test_batches_that_are_held_stay_as_torch_would_have_made_them(folder, options):
    dataset = pegasus.TokenDataset(folder, events=4, shuffle=True)
    items = [dataset[index] for index in range(len(dataset))]
    plain = list(DataLoader(items, 3, collate_fn=options.get("collate_fn")))
    loader = DataLoader(dataset, 3, num_workers=2, **options)
    next(iter(loader))  # an epoch that is given up
    held = list(loader)
    assert len(held) > 20 and all(type(batch) is dict for batch in held)
    torch.testing.assert_close(held, plain, rtol=0, atol=0)


def test_stores_are_filtered_by_the_index(folder):
    dataset = pegasus.TokenDataset(folder, where=(pc.field("cuts") > 20) & ~pc.field("partial"))
    assert dataset.index.table["path"].to_pylist() == ["2/a.zarr"]


def test_stores_from_different_models_are_not_mixed(store_copy):
    write_store(store_copy.with_name("other.zarr"), invented_steps(3, 0))
    with pytest.raises(pegasus.StoreError, match=r"copy\.zarr and other\.zarr differ"):
        pegasus.TokenDataset(store_copy.parent)


def test_the_index_follows_stores_that_were_added_replaced_or_deleted(folder, tmp_path, cli):
    out = shutil.copytree(folder, tmp_path / "out")
    assert cli("index", out).stdout == "3 stores indexed\n"
    shutil.rmtree(out / "0")
    shutil.rmtree(out / "1")
    expected = [write_store(out / name, invented_steps(9, 5)).record.counts.events for name in ("1/a.zarr", "new.zarr")]
    rows = [json.loads(line) for line in cli("info", out, "--each").stdout.splitlines()]
    assert [(row["path"], row["events"]) for row in rows if row["path"] != "2/a.zarr"] == list(
        zip(("1/a.zarr", "new.zarr"), expected, strict=True)
    )
    next((out / "_pegasus/index").iterdir()).write_bytes(b"PAR1 cut off")
    assert json.loads(cli("info", out, "--json").stdout)["recordings"] == 3
