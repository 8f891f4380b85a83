"""A table seen from above, with a gripper, a red block, a blue plate and some clutter."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

INSTRUCTION = "Put the red block on the blue plate. Where should the black gripper move?"
SIDE_PX, MARGIN_PX, APART_PX = 512, 48, 112  # the side is SmolVLM's own
MAX_MOVE_PX = 120
PLATE_PX, BLOCK_PX, FINGER_PX = 38, 18, 32  # radii
NEAR_PX = 40  # between centres, for a grasp and for a block to be on the plate
CLUTTER = ((230, 200, 40), (40, 150, 70), (235, 235, 235), (150, 80, 170))
THINGS = ("gripper", "block", "plate")


@dataclass(frozen=True)
class Command:
    move_px: np.ndarray  # (2,)
    closed: bool  # the gripper's state after the move


class World:
    def __init__(self, seed: int) -> None:
        rng, places = np.random.default_rng(seed), list[np.ndarray]()
        while len(places) < len(THINGS) + 2:
            place = rng.uniform(MARGIN_PX, SIDE_PX - MARGIN_PX, 2)
            places += [place] * all(np.linalg.norm(place - other) > APART_PX for other in places)
        self.gripper, self.block, self.plate, *clutter = places
        self.closed = self.holding = False
        grain = cv2.resize(rng.normal(0, 7, (48, 4)), (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_CUBIC)
        self._table = (rng.uniform(-15, 15, 3) + np.array([190, 155, 115]) + grain[..., None]).astype(np.uint8)
        for place, colour in zip(clutter, rng.permutation(CLUTTER).tolist(), strict=False):
            cv2.circle(self._table, _pixel(place), int(rng.integers(13, 21)), colour, -1, cv2.LINE_AA)

    @property
    def places(self) -> np.ndarray:
        """(THINGS, 2)."""
        return np.array([self.gripper, self.block, self.plate])

    @property
    def is_done(self) -> bool:
        return not self.holding and bool(np.linalg.norm(self.block - self.plate) < NEAR_PX)

    def image(self, others: Sequence[World] = ()) -> np.ndarray:
        """The things of `others` are drawn on this table too."""
        image, worlds = self._table.copy(), (self, *others)
        for world in worlds:
            cv2.circle(image, _pixel(world.plate), PLATE_PX, (50, 90, 210), -1, cv2.LINE_AA)
        for world in worlds:
            cv2.rectangle(image, _pixel(world.block - BLOCK_PX), _pixel(world.block + BLOCK_PX), (210, 30, 30), -1)
            cv2.circle(image, _pixel(world.gripper), FINGER_PX - 5 * world.closed, (25, 25, 25), 7, cv2.LINE_AA)
        return image

    def step(self, command: Command) -> None:
        start = self.gripper
        self.gripper = (start + within_reach(command.move_px)).clip(0, SIDE_PX)
        if self.holding:
            self.block = self.block + self.gripper - start
        near = bool(np.linalg.norm(self.gripper - self.block) < NEAR_PX)
        self.holding, self.closed = command.closed and near, command.closed


def within_reach(move_px: np.ndarray) -> np.ndarray:
    return move_px * MAX_MOVE_PX / max(float(np.linalg.norm(move_px)), MAX_MOVE_PX)


def command_for(places: np.ndarray, holding: bool) -> Command:
    """What to do, given where the things seem to be. The gripper feels whether it holds anything."""
    gripper, block, plate = places
    move_px = plate - block if holding else block - gripper
    arrives = bool(np.linalg.norm(move_px) <= MAX_MOVE_PX)
    return Command(within_reach(move_px), arrives != holding)


def _pixel(place: np.ndarray) -> tuple[int, int]:
    return round(place[0]), round(place[1])
