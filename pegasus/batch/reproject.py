"""Apply other heads to stores, from the embeddings that they keep."""

from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

from pegasus.batch.jobs import Job, Outcome
from pegasus.batch.worker import failure
from pegasus.errors import ModelError, StoreError, UsageError
from pegasus.locations import Where, is_local, locate
from pegasus.store.format import Provenance, Record
from pegasus.store.index import find_stores, index_row, write_fragment
from pegasus.store.placing import claim, interrupted_stores, publish
from pegasus.store.reader import StoreReader
from pegasus.store.tables import read_steps
from pegasus.store.writer import StoreWriter
from pegasus.tokens.model import HeadsFile
from pegasus.tokens.steps import EncodedStep
from pegasus.tokens.tokenizer import apply_heads

if TYPE_CHECKING:
    from pegasus.tokens.heads import Heads

STEPS_AT_ONCE = 256


def reproject(location: Where, heads: Where | None = None) -> list[Outcome]:
    """Give a store, or every store in a folder, the tokens of `heads`. Each is replaced whole or not at all."""
    place, file = locate(location), HeadsFile.find(heads)
    if not is_local(place):
        raise UsageError(f"{place}: an object store cannot replace a store safely; copy the stores to a disk first")
    root, names = find_stores(place)
    names = sorted({*names, *(interrupted_stores(root) if root == place else ())})
    if not names:
        raise UsageError(f"no stores in {place}")
    loaded, outcomes = file.load(), []
    for name in names:
        job = Job(root / name, root / name, name)
        try:
            outcomes.append(_reproject(job, file, loaded))
        except (StoreError, OSError) as error:
            outcomes.append(failure(job, error))
    if root == place:
        changed = [(each.job.name, each.record) for each in outcomes if each.record and each.status == "encoded"]
        write_fragment(root, (index_row(root, name, record) for name, record in changed))
    return outcomes


def _reproject(job: Job, file: HeadsFile, heads: Heads) -> Outcome:
    with claim(job.store) as scratch:
        store = StoreReader(job.store)
        if store.record.heads == file.fingerprint:
            return Outcome(job, "skipped", store.record)
        if "embeddings" not in store.record.arrays:
            raise StoreError(f"{job.store}: it was encoded without embeddings, so new heads need its video again")
        try:
            file.check(store.record.backbone.fingerprint)
        except ModelError as error:
            raise StoreError(f"{job.store}: {error}") from error
        record = _rewrite(store, scratch / "store", file, heads)
        publish(scratch / "store", job.store)
    return Outcome(job, "encoded", record)


def _rewrite(store: StoreReader, folder: Path, file: HeadsFile, heads: Heads) -> Record:
    old = store.record
    writer = StoreWriter(
        folder, store.grid, Provenance(old.settings, old.detector, old.backbone, file.fingerprint, heads.basis)
    )
    for encoded in _encoded_steps(store, heads):
        writer.add(encoded)
    return writer.commit(
        old.state, old.duration_s, source=old.source, damage=old.damage, size_changes_s=old.size_changes_s
    )


def _encoded_steps(store: StoreReader, heads: Heads) -> Iterator[EncodedStep]:
    embeddings, used = store.read("embeddings"), 0
    steps = read_steps(store, store.grid, store.record.arrays)
    for batch in batched(steps, STEPS_AT_ONCE, strict=False):
        for step, tokens in zip(batch, apply_heads(heads, batch, embeddings), strict=True):
            ids = [step.keyframe_id, step.overview_id, *step.cell_ids, *step.region_ids.ravel()]
            first, used = used, max(used, 1 + int(max(ids)))
            yield EncodedStep(step, embeddings[first:used], tokens)
