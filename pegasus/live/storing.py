"""Write a live source's store in place, committing as it goes, so that a crash loses only the latest events."""

import shutil
from functools import partial
from pathlib import Path

from pegasus.encoder import provenance
from pegasus.errors import UsageError
from pegasus.live.background import Background
from pegasus.settings import Settings
from pegasus.store.placing import check_replaceable
from pegasus.store.writer import StoreWriter
from pegasus.tokens.cutter import Cuttings
from pegasus.tokens.model import Model
from pegasus.tokens.numbering import Numbering
from pegasus.tokens.tokenizer import Tokenizer

BACKLOG_STEPS = 64


class LiveStore:
    def __init__(self, path: Path, settings: Settings, model: Model, overwrite: bool) -> None:
        check_replaceable(path)
        if path.exists() and not overwrite:
            raise UsageError(f"{path}: there is a store there already; pass --overwrite to replace it")
        model.fingerprint(settings.tokens)
        self._path, self._settings, self._model = path, settings, model
        self._tokenizer, self._background = Tokenizer(model), Background("pegasus-store", BACKLOG_STEPS)
        self._numbering = Numbering(settings.tokens.reuse)
        self._writer: StoreWriter | None = None

    def add(self, cut: list[Cuttings], time_s: float) -> None:
        if cut:
            self._background.add(partial(self._write, cut, time_s))

    def close(self, duration_s: float, damage: str | None) -> None:
        self._background.finish()
        if self._writer:
            self._writer.commit("partial" if damage else "complete", duration_s, damage=damage)

    def _write(self, cut: list[Cuttings], time_s: float) -> None:
        shots = map(self._numbering.shot, cut)
        for step in [step for shot in shots for step in self._tokenizer.push(shot)] + self._tokenizer.drain():
            if self._writer is None:
                if self._path.exists():
                    shutil.rmtree(self._path)
                self._writer = StoreWriter(self._path, step.step.grid, provenance(self._model, self._settings, None))
            self._writer.add(step)
        assert self._writer
        self._writer.commit("writing", time_s)
