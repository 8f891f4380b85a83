"""Hold a picture as a patch on the one before it, which on a screen is tiny, so that threads can decode far ahead."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pegasus.video.picture import Picture

WORD_BYTES = 4


@dataclass(frozen=True)
class Patch:
    planes: list[tuple[np.ndarray, np.ndarray]]  # for each plane: which words changed, and their new values

    @classmethod
    def between(cls, before: Picture, after: Picture) -> Patch | None:
        """None if a patch would not be much smaller than the picture. Both must come straight from a decoder."""
        if (before.box, before.matrix, before.full_range) != (after.box, after.matrix, after.full_range):
            return None
        if any(plane.strides[0] % WORD_BYTES for plane in before.planes + after.planes):
            return None
        planes = []
        for old, new in zip(map(_words, before.planes), map(_words, after.planes), strict=True):
            differs = cv2.compare(old, new, cv2.CMP_NE)
            if (count := cv2.countNonZero(differs)) > differs.size // 8:
                return None
            where = np.flatnonzero(differs != 0) if count else np.empty(0, np.intp)
            planes.append((where, new[np.divmod(where, new.shape[1])]))
        return cls(planes)

    @property
    def size_bytes(self) -> int:
        return sum(where.nbytes + values.nbytes for where, values in self.planes)

    def applied_to(self, picture: Picture) -> Picture:
        """Planes that did not change are shared, and so is a picture that did not."""
        if not self.size_bytes:
            return picture
        y, cb, cr = (_patched(plane, *change) for plane, change in zip(picture.planes, self.planes, strict=True))
        return replace(picture, y=y, cb=cb, cr=cr)


def _words(plane: np.ndarray) -> np.ndarray:
    """The last word of each row reaches into the padding that decoders leave."""
    if spare := -plane.shape[1] % WORD_BYTES:
        plane = np.lib.stride_tricks.as_strided(plane, (len(plane), plane.shape[1] + spare))
    return plane.view(np.int32)


def _patched(plane: np.ndarray, where: np.ndarray, values: np.ndarray) -> np.ndarray:
    if not len(where):
        return plane
    words = _words(plane).copy()
    words.ravel()[where] = values
    return words.view(np.uint8)[:, : plane.shape[1]]
