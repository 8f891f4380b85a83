"""The text tower of an open_clip model, which puts a phrase in the space of the stored embeddings."""

import json
from collections.abc import Sequence

import numpy as np
import torch
from open_clip.model import _build_text_tower
from open_clip.tokenizer import SimpleTokenizer, get_clean_fn
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer

from pegasus.errors import ModelError
from pegasus.tokens.model_files import ModelFiles


class TextTower:
    def __init__(self, files: ModelFiles) -> None:
        model = files.config["model_cfg"]
        self._config = model["text_cfg"]
        try:
            with torch.device("meta" if self._config.get("no_causal_mask") else "cpu"):
                tower = _build_text_tower(model["embed_dim"], self._config, model.get("quick_gelu", False))
            with safe_open(files.weights, "pt") as weights:
                prefix = "text." * model.get("custom_text", False)
                tower.load_state_dict(
                    {name: weights.get_tensor(prefix + name) for name in tower.state_dict()}, assign=True
                )
        except (KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise ModelError(f"{files.name}: its text tower cannot be loaded: {error!r}") from error
        self._tower = tower.eval()
        self._tokenizer = (
            _tokenizer(files, self._config["context_length"]) if "hf_tokenizer_name" in self._config else None
        )

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        """(texts, width) of unit length. Words past the tower's context are dropped."""
        return torch.nn.functional.normalize(self._tower(self._token_ids(texts)), dim=1).numpy()

    def _token_ids(self, texts: Sequence[str]) -> torch.Tensor:
        if self._tokenizer is None:
            return SimpleTokenizer(context_length=self._config["context_length"])(list(texts))
        clean = get_clean_fn(self._config.get("tokenizer_kwargs", {}).get("clean", "whitespace"))
        return torch.tensor([each.ids for each in self._tokenizer.encode_batch(list(map(clean, texts)))])


def _tokenizer(files: ModelFiles, length: int) -> Tokenizer:
    """open_clip's own needs transformers, which is an extra and takes seconds to import."""
    tokenizer = Tokenizer.from_file(str(files.file("tokenizer.json")))
    padding = json.loads(files.file("tokenizer_config.json").read_bytes())["pad_token"]
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length, pad_id=tokenizer.token_to_id(padding))
    return tokenizer
