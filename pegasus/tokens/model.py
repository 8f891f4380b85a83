"""A backbone with its input sizes and heads. Naming and matching them is cheap; they load on first use."""

import hashlib
import os
import threading
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from safetensors import SafetensorError, safe_open

from pegasus.boundaries.natural.predictor import Predictor
from pegasus.errors import ModelError
from pegasus.memory import importing_torch
from pegasus.settings import Settings
from pegasus.tokens.embedder import Embedder
from pegasus.tokens.model_files import find_model
from pegasus.tokens.settings import TokenSettings

if TYPE_CHECKING:
    from pegasus.tokens.heads import Heads
    from pegasus.tokens.text_tower import TextTower

SHIPPED_HEADS = Path(__file__).with_name("heads.safetensors")
NO_HEADS: Literal["none"] = "none"


@dataclass(frozen=True)
class HeadsFile:
    path: Path
    fingerprint: str
    backbone_fingerprint: str  # of the embeddings that they were trained on

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> HeadsFile:
        path = Path(path or SHIPPED_HEADS)
        try:
            with safe_open(path, "np") as file:
                trained_on = (file.metadata() or {})["backbone"]
            return cls(path, hashlib.sha256(path.read_bytes()).hexdigest()[:16], trained_on)
        except (OSError, KeyError, SafetensorError) as error:
            raise ModelError(f"{path}: not heads from `pegasus train heads`: {error}") from error

    def load(self) -> Heads:
        from pegasus.tokens.heads import Heads

        return Heads.load(self.path)

    def check(self, backbone_fingerprint: str) -> None:
        if backbone_fingerprint != self.backbone_fingerprint:
            raise ModelError(
                f"{self.path}: these heads were trained for backbone {self.backbone_fingerprint}, not "
                f"{backbone_fingerprint}. Train heads for this model and these input sizes with "
                "`pegasus train heads`, and name them with --heads"
            )


class Model:
    """`backbone` is an open_clip model's folder or hub name. With `heads="none"` only embeddings are made.

    Share one between calls and threads, so that it loads once.
    """

    def __init__(
        self,
        backbone: str | os.PathLike[str] | None = None,
        *,
        heads: str | os.PathLike[str] | None = None,
        predictor: str | os.PathLike[str] | None = None,
        device: str | None = None,
        precision: str | None = None,
        threads: int | None = None,
    ) -> None:
        self.files = find_model(backbone)
        self.heads_file = None if heads == NO_HEADS else HeadsFile.find(heads)
        self.heads_fingerprint = self.heads_file.fingerprint if self.heads_file else None
        self.device, self.precision, self.threads = device, precision, threads or os.process_cpu_count() or 1
        self.predictor_path = predictor
        self._lock = threading.Lock()
        self._embedder: tuple[int, Embedder] | None = None  # with the process that its threads live in

    def fingerprint(self, settings: TokenSettings) -> str:
        """Names the backbone's weights and input sizes. Heads trained for others are refused."""
        regions = "+".join(map(str, sorted(settings.region_px)))
        fingerprint = f"{self.files.digest}-cell{settings.cell_px}-region{regions}-key{settings.keyframe_px}"
        if self.heads_file:
            self.heads_file.check(fingerprint)
        return fingerprint

    def predictor_for(self, settings: Settings) -> Predictor | None:
        """The natural detector's predictor, if these settings use one. One trained for other embeddings is refused."""
        if settings.domain != "natural" or not settings.natural.prediction_weight:
            return None
        self._predictor.check(self.frame_fingerprint(settings))
        return self._predictor

    def frame_fingerprint(self, settings: Settings) -> str:
        return f"{self.files.digest}-frame{settings.natural.input_px}"

    def recorded(self, settings: Settings) -> dict[str, Any]:
        """The settings as a store records them, with the predictor's fingerprint."""
        predictor = self.predictor_for(settings)
        return settings.in_use() | ({"predictor": predictor.fingerprint} if predictor else {})

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor.find(self.predictor_path)

    @property
    def embedder(self) -> Embedder:
        with self._lock:
            if self._embedder is None or self._embedder[0] != os.getpid():
                self._embedder = os.getpid(), Embedder(self.files, self.device, self.precision, self.threads)
            return self._embedder[1]

    @cached_property
    def text_tower(self) -> TextTower:
        with importing_torch():
            from pegasus.tokens.text_tower import TextTower

            return TextTower(self.files)

    def embed_image(self, image: np.ndarray) -> np.ndarray:
        """One (side, side, 3) uint8 RGB image, at once, to float32."""
        return self.embedder.embed([image])[0].astype(np.float32)

    @cached_property
    def heads(self) -> Heads | None:
        return self.embedder.run_aside(self.heads_file.load) if self.heads_file else None

    def close(self) -> None:
        """Drop queued work and free the backbone."""
        with self._lock:
            loaded, self._embedder = self._embedder, None
        if loaded:
            loaded[1].close()


@cache
def default_model() -> Model:
    """The model for calls that name none. It stays loaded."""
    return Model()
