"""Read text from pictures, with the `ocr` extra."""

from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np

INSTALL_OCR = "pip install 'pegasus-tokens[ocr]'"
MAX_LINE_PX = 90
BULLETS = "•●·∙*."
LIKE_BULLETS = set(BULLETS + "o0e-+x")  # what OCR may read a bullet as


def has_ocr() -> bool:
    return bool(find_spec("rapidocr") and find_spec("onnxruntime"))


def read_text(rgb: np.ndarray) -> str:
    """A low picture is read as one line."""
    result = _engine()(
        np.ascontiguousarray(rgb[..., ::-1]), use_det=len(rgb) > MAX_LINE_PX, use_cls=False, use_rec=True
    )
    return "".join(result.txts or ())


@cache
def _engine() -> Any:
    """Its models come inside its package."""
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical", "Det.limit_type": "max", "Det.limit_side_len": 1600})
