"""What the backbone is shown. Heads are trained for one choice of input sizes."""

from dataclasses import dataclass

MAX_CELLS = 256
INPUT_PX = range(16, 1025)


@dataclass(frozen=True)
class TokenSettings:
    max_cells: int = 32
    cell_px: int = 64  # the side of the square that a cell is squashed to
    region_px: tuple[int, ...] = (48, 64, 96)  # a changed region gets the largest of these that its area fills
    keyframe_px: int = 128
    keyframe_every_s: float = 15.0  # of idle time
    reuse: bool = True  # never embed the same pixels twice

    def __post_init__(self) -> None:
        if not 1 <= self.max_cells <= MAX_CELLS:
            raise ValueError(f"max_cells must be 1 to {MAX_CELLS}, not {self.max_cells}")
        sizes_px = (self.cell_px, self.keyframe_px, *self.region_px)
        if not self.region_px or any(size not in INPUT_PX for size in sizes_px):
            raise ValueError(f"input sizes must be {INPUT_PX[0]} to {INPUT_PX[-1]} px, not {sizes_px}")
        if not self.keyframe_every_s >= 1:
            raise ValueError(f"keyframe_every_s must be at least 1, not {self.keyframe_every_s}")
