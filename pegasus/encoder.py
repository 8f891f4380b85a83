"""Encode frames as they come."""

from collections import abc

import numpy as np

from pegasus.boundaries import BoundaryDetector
from pegasus.detection import Sight, make_detector
from pegasus.errors import ModelError
from pegasus.settings import Settings
from pegasus.store.format import BUILT_IN_DETECTOR, BackboneInfo, Provenance
from pegasus.store.layouts import Layout
from pegasus.store.sequence import Sequence, sequence_of
from pegasus.tokens.cutter import Cutter, Cuttings
from pegasus.tokens.model import Model, default_model
from pegasus.tokens.numbering import Numbering
from pegasus.tokens.positions import Basis
from pegasus.tokens.steps import EncodedStep
from pegasus.tokens.tokenizer import Tokenizer
from pegasus.video import Frame, Picture


class Encoder:
    """Encodes one recording or stream, to the same tokens as `pegasus.encode`, whose stages it joins."""

    def __init__(
        self, settings: Settings | None = None, *, model: Model | None = None, detector: BoundaryDetector | None = None
    ) -> None:
        self.settings, self.model = settings or Settings(), model or default_model()
        self.model.fingerprint(self.settings.tokens)
        detector = detector or make_detector(self.settings, Sight.of(self.model, self.settings))
        self._cutter = Cutter(detector, self.settings.tokens)
        self._numbering = Numbering(self.settings.tokens.reuse)
        self._tokenizer = Tokenizer(self.model)

    def push(self, frame: Picture | np.ndarray, time_s: float) -> list[EncodedStep]:
        """Take an (H, W, 3) uint8 RGB frame and return the steps that have finished. The first frame is one."""
        return self._encode(self._cutter.push(Frame(float(time_s), Picture.of(frame))))

    def flush(self, end_s: float = 0.0) -> list[EncodedStep]:
        """Return the remaining steps. `end_s` is when the last frame leaves the screen, if that is later."""
        return self._encode(self._cutter.flush(end_s))

    def sequence(self, steps: abc.Sequence[EncodedStep], layout: Layout = "full") -> Sequence:
        """The sequence of consecutive steps. The first gives the opening grid, and events count from it."""
        if self.model.heads is None:
            raise ModelError("a sequence needs heads, and this model has none")
        if not steps:
            raise ValueError("a sequence needs at least one step")
        return sequence_of(steps, Basis(self.model.heads.basis.stacked.astype(np.float32)), layout)

    def _encode(self, cut: list[Cuttings]) -> list[EncodedStep]:
        shots = map(self._numbering.shot, cut)
        return [step for shot in shots for step in self._tokenizer.push(shot)] + self._tokenizer.drain()


def detector_name(detector: BoundaryDetector | None) -> str:
    return BUILT_IN_DETECTOR if detector is None else type(detector).__qualname__


def provenance(model: Model, settings: Settings, detector: BoundaryDetector | None) -> Provenance:
    backbone = model.embedder.backbone
    info = BackboneInfo(
        model.files.name,
        model.fingerprint(settings.tokens),
        model.files.width,
        backbone.device.type,
        backbone.precision,
    )
    heads = model.heads_fingerprint
    basis = model.heads.basis if model.heads else None
    return Provenance(model.recorded(settings), detector_name(detector), info, heads, basis)
