"""A transformers model on this machine."""

from collections.abc import Sequence

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor
from transformers.utils.logging import disable_progress_bar

from pegasus.errors import ModelError
from pegasus.tokens.backbone import choose_device, has_fast_bfloat16
from pegasus.vlm.interface import Part


class LocalVlm:
    def __init__(self, name: str, device: str | None = None) -> None:
        self.name, place = name, choose_device(device)
        disable_progress_bar()
        try:
            self.processor = AutoProcessor.from_pretrained(name, trust_remote_code=False)
            dtype = torch.bfloat16 if has_fast_bfloat16(place) else torch.float32
            model = AutoModelForImageTextToText.from_pretrained(
                name, dtype=dtype, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ModelError(
                f"{name}: not a vision-language model that can be loaded: {str(error).splitlines()[0]}"
            ) from error
        self.model = model.to(place).eval()
        self.has_tiles = model.config.model_type in ("smolvlm", "idefics3")  # so its visual tokens can be kept
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = False  # tiles would cost seventeen times as much

    @torch.inference_mode()
    def generate(self, parts: Sequence[Part], max_tokens: int) -> str:
        content = [
            {"type": "text", "text": self.plain(part)}
            if isinstance(part, str)
            else {"type": "image", "image": Image.fromarray(part)}
            for part in parts
        ]
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self.model.device, self.model.dtype)
        ids = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        return self.processor.decode(ids[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True).strip()

    def plain(self, text: str) -> str:
        """Text with the model's own markers broken up, so that it stays text."""
        for marker in self.processor.tokenizer.get_added_vocab():
            if len(marker.strip()) > 2:
                text = text.replace(marker, f"{marker[0]} {marker[1:]}")
        return text
