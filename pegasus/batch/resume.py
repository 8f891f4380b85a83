"""Whether a job is already done."""

from typing import Any

from pegasus.batch.jobs import Job
from pegasus.batch.sources import is_same_video, relative_name
from pegasus.errors import StoreError
from pegasus.settings import Settings
from pegasus.store.format import BUILT_IN_DETECTOR, Record
from pegasus.store.placing import check_replaceable, existing_record
from pegasus.store.reader import StoreReader
from pegasus.tokens.model import Model

ON_REQUEST = "pass --overwrite to replace it"


class Resume:
    """With `overwrite`, a store that differs or is damaged is replaced; one that matches is still kept."""

    def __init__(self, settings: Settings, model: Model, overwrite: bool, detector: str = BUILT_IN_DETECTOR) -> None:
        self._settings = _flat(model.recorded(settings))
        self._backbone = model.fingerprint(settings.tokens)
        self._heads = model.heads_fingerprint
        self._overwrite, self._detector = overwrite, detector

    def finished(self, job: Job) -> Record | None:
        """The store's record if the job is done, and None if it may go ahead. Otherwise this raises."""
        try:
            record = existing_record(job.store)
            if record and self._matches(job, record):
                if self._overwrite:
                    StoreReader(job.store).verify()
                return record
        except StoreError:
            if not self._overwrite:
                raise
        check_replaceable(job.store)
        return None

    def _matches(self, job: Job, record: Record) -> bool:
        stored = _flat(record.settings)
        if differing := [name for name, value in self._settings.items() if stored.get(name) != value]:
            raise StoreError(f"{job.store}: it was made with other settings ({', '.join(differing)}); {ON_REQUEST}")
        if record.backbone.fingerprint != self._backbone:
            raise StoreError(f"{job.store}: it was made with another backbone; {ON_REQUEST}")
        if record.heads != self._heads:
            raise StoreError(f"{job.store}: it was made with other heads; run `pegasus reproject`, or {ON_REQUEST}")
        # Nothing tells whether a user's detector has changed.
        if {record.detector, self._detector} != {BUILT_IN_DETECTOR}:
            raise StoreError(f"{job.store}: it may have been made with another detector; {ON_REQUEST}")
        at_its_place = record.source is not None and record.source.path == relative_name(job.video, job.store)
        if record.source and is_same_video(job.video, record.source, at_its_place):
            return True
        if not at_its_place:
            raise StoreError(f"{job.store}: it was made from another video; {ON_REQUEST}")
        return False


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    tables = {name: value for name, value in settings.items() if isinstance(value, dict)}
    nested = {f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()}
    return {name: value for name, value in settings.items() if name not in tables} | nested
