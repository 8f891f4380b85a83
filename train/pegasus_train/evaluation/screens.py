"""Frames from a recording's source video, as they are and after heavy compression, and their embeddings."""

import json
import math
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from pegasus.tokens.cache import EXACT, ImageCache, Tolerance
from pegasus.tokens.model import Model
from pegasus.tokens.model_files import CONFIG_NAME, WEIGHTS_NAME
from pegasus.video import Video
from pegasus.video.settled import to_av_frame

COPY_SHORT_SIDE_PX, COPY_CRF, COPY_KEY_EVERY_FRAMES = 720, 32, 250
COPY_TICK_S = Fraction(1, 90_000)


def write_degraded_copy(video: Path, copy: Path, until_s: float = math.inf) -> None:
    """A 720p CRF 32 copy with the same frame times."""
    with av.open(str(copy), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"crf": str(COPY_CRF), "preset": "veryfast"})
        stream.cctx.time_base, stream.cctx.gop_size = COPY_TICK_S, COPY_KEY_EVERY_FRAMES
        pts, source = -1, None
        for frame in Video(video, skip_idle=False):
            if frame.time_s > until_s + 1:
                break
            if source is None:
                scale = min(1, COPY_SHORT_SIDE_PX / min(frame.picture.y.shape))
                stream.cctx.height, stream.cctx.width = (
                    2 * math.ceil(side * scale / 2) for side in frame.picture.y.shape
                )
            if frame.picture is not source:
                source, small = frame.picture, frame.picture.resized(stream.cctx.width, stream.cctx.height)
            encoded = to_av_frame(small)
            if pts < 0:
                stream.cctx.colorspace, stream.cctx.color_range = (
                    encoded.colorspace,
                    encoded.color_range,
                )
            pts = max(pts + 1, round(frame.time_s / COPY_TICK_S))
            encoded.pts, encoded.time_base = pts, COPY_TICK_S
            container.mux(stream.encode(encoded))
        container.mux(stream.encode(None))


def embed_screens(model: Model, screens: list[np.ndarray], tolerance: Tolerance = EXACT) -> np.ndarray:
    """From each screen's cell images to (screens, cells, width). Cells within `tolerance` are embedded once."""
    cache = ImageCache(reuse=True)
    numbers = [[cache.number(image, tolerance)[0] for image in images] for images in screens]
    return model.embedder.embed(cache.take_new())[numbers]


def random_model(like: Model, folder: Path) -> Model:
    """The same architecture with random weights: a control for how much the pretraining adds."""
    import torch
    from safetensors import safe_open
    from safetensors.torch import save_file

    generator, weights = torch.Generator().manual_seed(0), {}
    with safe_open(like.files.weights, "pt") as trained:
        for name in filter(lambda name: name.startswith("visual."), trained.keys()):
            shape = trained.get_slice(name).get_shape()
            plain = torch.full(shape, float(name.endswith(("weight", "running_var"))))  # norms and biases
            weights[name] = 0.02 * torch.randn(shape, generator=generator) if len(shape) > 1 else plain
    folder.mkdir()
    save_file(weights, folder / WEIGHTS_NAME)
    (folder / CONFIG_NAME).write_text(json.dumps(like.files.config))
    return Model(folder, heads="none", device=like.device, threads=like.threads)
