"""SigLIP's architecture with random weights, for timing a machine that cannot download the real ones.

python benchmarks/stand_in.py FOLDER
"""

import json
import sys
from pathlib import Path

import open_clip
from safetensors.torch import save_file

import pegasus
from pegasus.tokens.model import SHIPPED_HEADS, HeadsFile
from pegasus.tokens.model_files import CONFIG_NAME, WEIGHTS_NAME

ARCHITECTURE = "ViT-B-16-SigLIP"


def write(folder: Path) -> None:
    """The model, and a copy of the shipped heads that accepts it."""
    folder.mkdir(parents=True, exist_ok=True)
    preprocess = {"mean": [0.5] * 3, "std": [0.5] * 3, "interpolation": "bicubic", "resize_mode": "squash"}
    config = {"model_cfg": open_clip.get_model_config(ARCHITECTURE), "preprocess_cfg": preprocess}
    (folder / CONFIG_NAME).write_text(json.dumps(config))
    save_file(open_clip.create_model(ARCHITECTURE).state_dict(), folder / WEIGHTS_NAME)
    fingerprint = pegasus.Model(folder, heads="none").fingerprint(pegasus.TokenSettings())
    (folder / SHIPPED_HEADS.name).write_bytes(HeadsFile.find().load().to_bytes(fingerprint))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
