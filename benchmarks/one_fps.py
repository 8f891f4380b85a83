"""The peer: open_clip's fp32 SigLIP on the whole frame at 224 px, once a second: one_fps.py MODEL OUT VIDEO..."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
import open_clip
import torch
from PIL.Image import Image

BATCH = 16


def frames_once_a_second(video: str) -> Iterator[Image]:
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.cctx.thread_type = "AUTO"
        due_s = 0
        for frame in container.decode(stream):
            if frame.time >= due_s:
                due_s = int(frame.time) + 1
                yield frame.to_image()


@torch.inference_mode()
def main(name: str, out: str, *videos: str) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model, _, prepare = open_clip.create_model_and_transforms(name, device=device)
    model.eval()
    Path(out).mkdir()
    for index, video in enumerate(videos):
        images, embeddings = map(prepare, frames_once_a_second(video)), []
        while batch := list(islice(images, BATCH)):
            embeddings.append(model.encode_image(torch.stack(batch).to(device)).cpu().numpy())
        np.save(Path(out, f"{index}.npy"), np.concatenate(embeddings))


if __name__ == "__main__":
    main(*sys.argv[1:])
