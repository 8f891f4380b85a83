"""Find an open_clip model's files, on the hub or in a folder, and name its weights. No torch is needed."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pegasus.errors import ModelError

DEFAULT_MODEL = "timm/ViT-B-16-SigLIP"
CONFIG_NAME, WEIGHTS_NAME = "open_clip_config.json", "open_clip_model.safetensors"
DIGEST_SAMPLES, DIGEST_SAMPLE_BYTES = 256, 4096


@dataclass(frozen=True)
class ModelFiles:
    name: str  # the hub's name for it, or its folder's: never a whole path, since stores record it
    origin: str  # the hub name or the whole path
    config: dict[str, Any]
    weights: Path
    digest: str
    width: int  # of its embeddings

    def file(self, name: str) -> Path:
        """Another of the model's files."""
        if not Path(self.origin).is_dir():
            return _from_hub(self.origin, name)
        if not Path(self.origin, name).is_file():
            raise ModelError(f"{self.origin}: it has no {name}; copy that from the model's Hugging Face page")
        return Path(self.origin, name)


def find_model(model: str | os.PathLike[str] | None = None) -> ModelFiles:
    """`model` is a folder or a hub name. The default is `$PEGASUS_MODEL`, or else SigLIP."""
    wanted = os.fspath(model or os.environ.get("PEGASUS_MODEL") or DEFAULT_MODEL).removeprefix("hf-hub:")
    if Path(wanted).is_dir():
        wanted = str(Path(wanted).resolve())
        name, config, weights = Path(wanted).name, Path(wanted, CONFIG_NAME), Path(wanted, WEIGHTS_NAME)
    else:
        name, config, weights = wanted, _from_hub(wanted, CONFIG_NAME), _from_hub(wanted, WEIGHTS_NAME)
    try:
        values = json.loads(config.read_bytes())
        return ModelFiles(name, wanted, values, weights, _sampled_digest(weights), values["model_cfg"]["embed_dim"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{wanted}: a model needs a readable {CONFIG_NAME} and {WEIGHTS_NAME}: {error}") from error


def _from_hub(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # A cached copy is used as it is: asking the hub costs time, and a new revision would change the tokens.
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise ModelError(
            f"{repository}: not a folder, and it could not be downloaded ({type(error).__name__}). Connect once, or "
            f"copy {', '.join(dict.fromkeys([CONFIG_NAME, WEIGHTS_NAME, name]))} from its Hugging Face page into a "
            "folder and name that with --model or PEGASUS_MODEL"
        ) from error


def _sampled_digest(path: Path) -> str:
    """Any two trainings differ nearly everywhere, so samples tell them apart without reading a gigabyte."""
    size_bytes = path.stat().st_size
    digest = hashlib.sha256(str(size_bytes).encode())
    with path.open("rb") as file:
        for index in range(DIGEST_SAMPLES):
            file.seek(size_bytes * index // DIGEST_SAMPLES)
            digest.update(file.read(DIGEST_SAMPLE_BYTES))
    return digest.hexdigest()[:16]
