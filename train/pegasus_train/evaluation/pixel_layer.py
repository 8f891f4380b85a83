"""How closely the pixel layer gives back the source's settled frames, and at what size."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.metrics import structural_similarity

from pegasus.recording import Recording
from pegasus.store.pixels import settled_pictures, settled_times_s
from pegasus.video.sampling import pictures_at

SSIM_EVERY = 8  # pictures; it is far slower than PSNR
MAX_PSNR_DB = 100.0


def score_pixels(recordings: list[tuple[Recording, Path]]) -> dict[str, Any]:
    layered = [(recording, video) for recording, video in recordings if "pixels" in recording.record.arrays]
    if not layered:
        return {"psnr_db": None}
    psnrs_db, ssims = zip(*(_compare(recording, video) for recording, video in layered), strict=True)
    sizes = np.array([(recording.record.arrays["pixels"].rows, video.stat().st_size) for recording, video in layered])
    return {
        "psnr_db": np.mean(psnrs_db),
        "psnr_db_worst": min(psnrs_db),
        "ssim": np.mean(ssims),
        "pixel_layer_share_of_source": np.divide(*sizes.sum(axis=0)),
        "pixel_layer_share_of_source_worst": np.divide(*sizes.T).max(),
    }


def _compare(recording: Recording, video: Path) -> tuple[float, float]:
    """PSNR of the recording's pooled RGB error, and mean SSIM of luma."""
    sources = pictures_at(video, settled_times_s(recording.store))
    source_s, errors, ssims = -math.inf, [], []
    for time_s, stored in settled_pictures(recording.store):
        if time_s <= source_s:  # a frame that two steps share
            continue
        while source_s < time_s:
            source_s, source = next(sources)
        errors.append(cv2.norm(stored.rgb(), source.rgb(), cv2.NORM_L2SQR) / (3 * source.y.size))
        if len(errors) % SSIM_EVERY == 1:
            ssims.append(structural_similarity(stored.y, source.y))
    return min(10 * math.log10(255**2 / max(float(np.mean(errors)), 1e-12)), MAX_PSNR_DB), float(np.mean(ssims))
