"""From a mask of changed pixels to a few tight boxes."""

from collections.abc import Sequence

import cv2
import numpy as np

from pegasus.geometry import Box

MAX_BOXES = 4
TILE_PX = 8
# Boxes are joined anyway when that wastes less than this, since each costs two passes of the backbone.
FREE_WASTE_SHARE = 0.25


def any_in_tiles(flags: np.ndarray, tile_px: int = TILE_PX) -> np.ndarray:
    """For each whole tile of a uint8 or bool plane, whether any value is set. `tile_px` is 4 or 8."""
    rows, columns = flags.shape[0] // tile_px, flags.shape[1] // tile_px
    bands = flags[: rows * tile_px, : columns * tile_px].reshape(rows, tile_px, -1).max(axis=1)
    return bands.view(f"u{tile_px}") != 0


def tile_groups(tiles: np.ndarray, most: int, reach: int = 0) -> list[tuple[Box, np.ndarray]]:
    """Connected groups of set tiles: each one's box, in tiles, and its tiles within that box.

    Groups closer than `reach` tiles are one, and the reach grows until there are at most `most`.
    """
    left, top, width, height = cv2.boundingRect(tiles.view(np.uint8))
    if not width:
        return []
    tiles = tiles[top : top + height, left : left + width]
    while True:
        grown = cv2.dilate(tiles.view(np.uint8), np.ones((reach + 1, reach + 1), np.uint8))
        count, labels, stats, _ = cv2.connectedComponentsWithStats(grown)
        if count - 1 <= most:
            break
        reach = 2 * reach + 1
    groups = []
    for label, (x, y, w, h, _) in enumerate(stats.tolist()[1:], 1):
        own = tiles[y : y + h, x : x + w] & (labels[y : y + h, x : x + w] == label)
        groups.append((Box(x, y, x + w, y + h).moved(left, top), own))
    return groups


def components(mask: np.ndarray, most: int) -> list[tuple[Box, np.ndarray]]:
    """The separate patches of a uint8 mask: each one's tight box and its own pixels within that box."""
    if mask.shape[0] % TILE_PX or mask.shape[1] % TILE_PX:
        mask = np.pad(mask, [(0, -side % TILE_PX) for side in mask.shape])
    groups = tile_groups(any_in_tiles(mask), most)
    patches = []
    for tile_box, tiles in groups:
        box = tile_box.scaled(TILE_PX)
        own = mask[box.slices]
        if len(groups) > 1:
            own = own * cv2.resize(tiles.view(np.uint8), own.shape[::-1], interpolation=cv2.INTER_NEAREST)
        x, y, width, height = cv2.boundingRect(own)
        tight = Box(x, y, x + width, y + height)
        patches.append((tight.moved(box.x0, box.y0), own[tight.slices]))
    return patches


def without_lines(mask: np.ndarray, length_px: int) -> np.ndarray:
    """A uint8 mask without its long straight runs: borders, underlines and fills."""
    rest = mask
    for line in (np.ones((1, length_px), np.uint8), np.ones((length_px, 1), np.uint8)):
        rest = cv2.subtract(rest, cv2.morphologyEx(mask, cv2.MORPH_OPEN, line, borderValue=0))
    return rest


def cover(mask: np.ndarray) -> tuple[Box, ...]:
    """Up to four boxes that hold every set pixel of a uint8 mask."""
    return merge_boxes([box for box, _ in components(mask, most=48)])


def merge_boxes(boxes: Sequence[Box]) -> tuple[Box, ...]:
    """Join the pair that wastes least area until few enough remain; the largest comes first."""
    corners = np.array(boxes, np.int64).reshape(-1, 4)
    while len(corners) > 1:
        low = np.minimum(corners[:, None, :2], corners[None, :, :2])
        high = np.maximum(corners[:, None, 2:], corners[None, :, 2:])
        joined_area = (high - low).prod(axis=2).astype(float)
        area = joined_area.diagonal()
        waste = joined_area - area[:, None] - area[None, :]
        np.fill_diagonal(waste, np.inf)
        first, second = np.unravel_index(waste.argmin(), waste.shape)
        if len(corners) <= MAX_BOXES and waste[first, second] > FREE_WASTE_SHARE * area.sum():
            break
        corners[first] = [*low[first, second], *high[first, second]]
        corners = np.delete(corners, second, axis=0)
    return tuple(sorted((Box(*row) for row in corners.tolist()), key=lambda box: (-box.area, box)))
