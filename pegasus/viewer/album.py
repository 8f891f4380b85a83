"""Pictures packed for a page: each is patches on the one before, as sharp as a budget of bytes allows."""

import base64
import io
import math

from PIL import Image

from pegasus.boundaries.pixels import changed_pixels
from pegasus.boundaries.regions import cover
from pegasus.geometry import Box
from pegasus.video.picture import Picture

MAX_SIDE_PX = 1920
CHAPTER_PICTURES = 40  # that differ; the most that the page must draw to reach any one
QUALITY, MIN_SCALE = 60, 0.02
PATCH_OVERHEAD_BYTES = 30
OPENING_PICTURES = 5  # the first is whole, and counts as the changes of this many

type Patch = tuple[int, int, int, int, str]  # a box, and its pixels as base64 WebP


class Album:
    def __init__(self, count: int, budget_bytes: int) -> None:
        self.chapters: list[list[list[Patch]]] = []  # each opens with a whole picture
        self._count, self._left_bytes = count, budget_bytes
        self._last: Picture | None = None
        # Running totals that say what a pixel costs, and how many pixels a picture changes.
        self._spent_bytes, self._sent_px, self._changed_px, self._added = 1.0, 10.0, 0.0, 0

    def add(self, picture: Picture) -> tuple[int, int]:
        """The picture's chapter, and its place in that."""
        boxes = self._changes(picture)
        opens = picture.box in boxes or (bool(boxes) and len(self.chapters[-1]) >= CHAPTER_PICTURES)
        boxes = [picture.box] if opens else boxes
        self._changed_px += sum(box.area for box in boxes)
        if boxes:
            self.chapters += [[]] * opens
            self.chapters[-1].append([self._patch(picture, box) for box in boxes])
            self._last = picture
        self._added += 1
        return len(self.chapters) - 1, len(self.chapters[-1]) - 1

    def _changes(self, picture: Picture) -> list[Box]:
        if self._last is None:
            return [picture.box]
        changed = () if picture is self._last else cover(changed_pixels(self._last, picture))
        boxes = [box.padded(6).scaled(0.5).scaled(2).clipped(picture.box) for box in changed]
        return [picture.box] if sum(box.area for box in boxes) > 0.7 * picture.box.area else boxes

    def _patch(self, picture: Picture, box: Box) -> Patch:
        coming_px = self._changed_px / (self._added + OPENING_PICTURES) * (self._count - self._added) + box.area
        affordable_px = max(self._left_bytes, 0) * self._sent_px / self._spent_bytes
        scale = max(min(1.0, MAX_SIDE_PX / picture.box.side, math.sqrt(affordable_px / coming_px)), MIN_SCALE)
        size, file = (math.ceil(box.width * scale), math.ceil(box.height * scale)), io.BytesIO()
        Image.fromarray(picture.crop(box).rgb(size)).save(file, "WEBP", quality=QUALITY, method=1)
        text = base64.b64encode(file.getvalue()).decode()
        self._left_bytes -= len(text) + PATCH_OVERHEAD_BYTES
        # Old patches fade from the estimate, since a pixel costs more the further it is shrunk.
        self._spent_bytes = 0.98 * self._spent_bytes + len(text) + PATCH_OVERHEAD_BYTES
        self._sent_px = 0.98 * self._sent_px + math.prod(size)
        return *box, text
