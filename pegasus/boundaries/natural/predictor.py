"""The three-layer MLP that predicts the next embedding. It is small enough for NumPy."""

import hashlib
import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from pegasus.errors import ModelError

SHIPPED_PREDICTOR = Path(__file__).with_name("predictor.safetensors")
LAYERS = ("0", "2", "4")  # as torch numbers them, with a ReLU between


@dataclass(frozen=True, eq=False)
class Predictor:
    name: str
    fingerprint: str
    trained_on: str  # the backbone's digest and input size
    layers: list[tuple[np.ndarray, np.ndarray]] = field(repr=False)

    @classmethod
    def find(cls, path: str | os.PathLike[str] | None = None) -> Predictor:
        path = Path(path or SHIPPED_PREDICTOR)
        try:
            with safe_open(path, "np") as file:
                trained_on = (file.metadata() or {})["predicts"]
                weights, biases = (
                    [file.get_tensor(f"{layer}.{part}").astype(np.float32) for layer in LAYERS]
                    for part in ("weight", "bias")
                )
            digest = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
        except (OSError, KeyError, SafetensorError) as error:
            raise ModelError(f"{path}: not a predictor from `pegasus train predictor`: {error}") from error
        return cls(path.name, digest, trained_on, list(zip(weights, biases, strict=True)))

    def check(self, embeddings: str) -> None:
        if embeddings != self.trained_on:
            raise ModelError(
                f"{self.name}: it predicts the embeddings of {self.trained_on}, not {embeddings}. Train one with "
                "`pegasus train predictor` and name it with --predictor, or set natural.prediction_weight to 0"
            )

    def __call__(self, embedding: np.ndarray) -> np.ndarray:
        """The MLP gives the change, so that on footage unlike its training it tends to predict none."""
        hidden = embedding
        for weight, bias in self.layers[:-1]:
            hidden = np.maximum(hidden @ weight.T + bias, 0)
        return embedding + hidden @ self.layers[-1][0].T + self.layers[-1][1]
