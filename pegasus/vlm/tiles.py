"""A SmolVLM or Idefics3 model's own visual tokens: making them, and answering from those that were kept."""

from collections.abc import Sequence
from contextlib import nullcontext

import cv2
import numpy as np
import torch
from PIL import Image

from pegasus.geometry import Box
from pegasus.video.picture import Picture
from pegasus.vlm.attention import attending
from pegasus.vlm.local import LocalVlm

HEADING = "Here are parts of a video.\n"
MAX_STRETCH = 2  # a tile is square, and a thin line of text is unreadable once it is stretched to that


class Tiles:
    def __init__(self, vlm: LocalVlm) -> None:
        self._vlm, self._model, self._processor = vlm, vlm.model, vlm.processor
        self.width: int = vlm.model.config.text_config.hidden_size
        self.tokens_each: int = vlm.processor.image_seq_len

    @torch.inference_mode()
    def of_picture(self, picture: Picture, box: Box) -> np.ndarray:
        """(tokens_each, width) float32."""
        rgb = picture.crop(box).rgb()
        rows, columns = (max(max(rgb.shape[:2]) // MAX_STRETCH - side, 0) // 2 for side in rgb.shape[:2])
        rgb = cv2.copyMakeBorder(
            rgb, rows, rows, columns, columns, cv2.BORDER_CONSTANT, value=np.median(rgb, axis=(0, 1)).tolist()
        )
        pixels = self._processor.image_processor([[Image.fromarray(rgb)]], return_tensors="pt")["pixel_values"][0]
        tower, pixels = self._model.model.vision_model, pixels.to(self._model.device, self._model.dtype)
        layers = [layer.self_attn for layer in tower.encoder.layers]
        with attending(layers, _by_heads) if _fused_is_slow(pixels) else nullcontext():
            hidden = tower(pixels).last_hidden_state
        return self._model.model.connector(hidden)[0].float().cpu().numpy()

    @torch.inference_mode()
    def of_question(self, question: str) -> np.ndarray:
        return self._embedded(self._vlm.plain(question)).float().mean(dim=0).cpu().numpy()

    @torch.inference_mode()
    def answer(self, blocks: Sequence[np.ndarray], question: str, max_tokens: int) -> str:
        """Labels are neutral: they give no time, and do not say which blocks are events."""
        around, parts = (
            self._processor.fake_image_token,
            [self._embedded(f"<|im_start|>User: {HEADING * bool(blocks)}")],
        )
        for number, block in enumerate(blocks, 1):
            label = f"Segment {number} ({len(block)} tokens):{around}{self._processor.global_image_token}"
            parts += [self._embedded(label), torch.tensor(block).to(parts[0]), self._embedded(f"{around}\n")]
        parts.append(self._embedded(f"{self._vlm.plain(question)}<end_of_utterance>\nAssistant:"))
        inputs = torch.cat(parts)[None]
        mask = torch.ones(inputs.shape[:2], dtype=torch.long, device=inputs.device)
        ids = self._model.generate(
            inputs_embeds=inputs, attention_mask=mask, max_new_tokens=max_tokens, do_sample=False
        )
        return self._processor.decode(ids[0], skip_special_tokens=True).strip()

    def _embedded(self, text: str) -> torch.Tensor:
        ids = self._processor.tokenizer.encode(text, add_special_tokens=False)
        return self._model.get_input_embeddings()(torch.tensor(ids, device=self._model.device))


def _fused_is_slow(pixels: torch.Tensor) -> bool:
    """In bfloat16 on a CPU without AMX, torch's fused attention takes twice as long as plain products."""
    return pixels.is_cpu and pixels.dtype == torch.bfloat16 and not torch.cpu.get_capabilities().get("amx_bf16")


def _by_heads(
    _module: object,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    _mask: None,
    scaling: float,
    **_: object,
) -> tuple[torch.Tensor, None]:
    """For one whole tile. A head's scores fit in the cache."""
    heads = zip(query[0] * scaling, key[0], value[0], strict=True)
    return torch.stack([(queries @ keys.T).softmax(dim=-1) @ values for queries, keys, values in heads], 1)[None], None
