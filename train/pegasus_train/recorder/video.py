"""H.264 output."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from pegasus.video.decode import to_picture
from pegasus.video.picture import Picture
from pegasus_train.recorder.recipe import Recipe
from pegasus_train.recorder.screen import Pixels


def _video_frame(frame: Pixels) -> av.VideoFrame:
    planes = np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_I420), np.uint8)
    return av.VideoFrame.from_ndarray(planes, format="yuv420p")


def picture_of(frame: Pixels) -> Picture:
    """A BGR frame as it would be read from a lossless recording."""
    return to_picture(_video_frame(frame), VideoReformatter())


@contextmanager
def open_video(path: Path, recipe: Recipe) -> Iterator[Callable[[Pixels], None]]:
    """Yield a function that appends one BGR frame to an MP4 file."""
    options = {
        "preset": "veryfast",
        "crf": str(recipe.crf),
        "bf": str(recipe.b_frames),
        "g": str(round(recipe.keyframe_interval_s * recipe.fps)),
        "threads": "1",
    }
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=recipe.fps, options=options)
        stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = recipe.width, recipe.height, "yuv420p"

        def write(frame: Pixels) -> None:
            container.mux(stream.encode(_video_frame(frame)))

        yield write
        container.mux(stream.encode(None))
