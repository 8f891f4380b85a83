"""One take: gestures performed on a screen at a human pace, filmed and labelled frame by frame."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random

from pegasus_train.recorder.distractors import paint_caret, paint_slot
from pegasus_train.recorder.gestures import Gesture, Input, Point, glide, glide_duration_s, perform
from pegasus_train.recorder.labels import Labeller, Row
from pegasus_train.recorder.pointer import paint_pointer
from pegasus_train.recorder.recipe import Recipe
from pegasus_train.recorder.screen import Pixels, Screen, Slot

# Ranges for the time from the end of one action to the start of the next; each gap picks one.
FAST_S, MEDIUM_S, SLOW_S = (0.4, 1.0), (1.0, 2.0), (2.0, 4.0)
GAPS_S = {"fast": [FAST_S], "slow": [SLOW_S], "mixed": [FAST_S, FAST_S, FAST_S, MEDIUM_S, SLOW_S]}
MIN_GLIDE_S = 0.15
MAX_SETTLE_S = 4.0
LEAD_IN_S = 1.0
TAIL_S = 1.0


class Take:
    """Time is the count of frames filmed, so labels stay right however slowly the machine runs."""

    def __init__(self, screen: Screen, recipe: Recipe, write_frame: Callable[[Pixels], None]) -> None:
        self.frame_count = 0
        self.slots: dict[Slot, None] = {}  # every distractor shown, in order of appearance
        self.screen, self.recipe, self._write_frame = screen, recipe, write_frame
        self._rng = Random(recipe.name)
        self._clock_offset_s = self._rng.uniform(0, 40_000)
        self._point: Point = (recipe.width - 3, self._rng.randrange(recipe.height // 3, recipe.height))
        self._view = screen.step([Input(0.0, "move", self._point)])
        self._labeller = Labeller(self._view.pixels, screen.caret_width_px)
        self._input_s = self._busy_s = 0.0
        self._action_end_s = LEAD_IN_S

    @property
    def time_s(self) -> float:
        """When the next frame is shown."""
        return self.frame_count / self.recipe.fps

    def run(self) -> list[Row]:
        """Act until the recipe's time is up. An action under way is finished, so a take can run over."""
        while True:
            due_s = self._action_end_s + self._rng.uniform(*self._rng.choice(GAPS_S[self.recipe.pace]))
            if max(due_s, self.time_s) > self.recipe.seconds - TAIL_S:
                break
            self.act(self.screen.next_gesture(), due_s)
        self.wait_until(max(self.recipe.seconds, self._labeller.last_change_s + TAIL_S))
        return self.rows()

    def rows(self) -> list[Row]:
        """The action log. It ends the take."""
        return self._labeller.finish()

    def rest(self) -> Pixels:
        """Let the screen settle, and give it without pointer or distractors."""
        self.wait_until(self.time_s + TAIL_S)
        return self._view.pixels

    def act(self, gesture: Gesture, due_s: float) -> float:
        """Bring the pointer over to perform the gesture at `due_s`, let the screen respond, and say when it ended."""
        if gesture.start is not None and gesture.start != self._point:
            self._approach(gesture, gesture.start, due_s)
        if gesture.type != "hover":
            self.wait_until(due_s)
        self._action_end_s = self._play(gesture, perform(gesture, self._rng))
        self._settle()
        return self._action_end_s

    def _approach(self, gesture: Gesture, target: Point, due_s: float) -> None:
        rest_s = 0.0 if gesture.type == "hover" else self._rng.uniform(0.1, 0.3)
        spare_s = due_s - rest_s - self.time_s
        duration_s = max(MIN_GLIDE_S, min(glide_duration_s(self._point, target, self._rng), spare_s))
        self.wait_until(due_s - rest_s - duration_s)
        move = Gesture("move", f"glide to: {gesture.note}", *target)
        self._play(move, glide(self._point, target, duration_s, self._rng))
        if gesture.type != "hover":
            # The target's highlight belongs to the glide, not to the click.
            self._settle(self.screen.quiet_s / 2)

    def _play(self, gesture: Gesture, inputs: Sequence[Input]) -> float:
        """Film the inputs as one row of the log, and return when they ended."""
        fps = self.recipe.fps
        start_s = self.time_s - 0.5 / fps
        end_s = start_s + (inputs[-1].at_s if inputs else 0.0)
        self._labeller.begin(gesture, start_s, end_s, self._point)
        by_frame: defaultdict[int, list[Input]] = defaultdict(list)
        for event in inputs:
            by_frame[math.ceil(event.at_s * fps - 0.5)].append(event)
        self._busy_s = self.time_s
        for index in range(max(by_frame, default=0) + 1):
            self._film(_thin_moves(by_frame[index]))
        return end_s

    def _settle(self, quiet_s: float | None = None) -> None:
        """Wait out the response, so that none of it is credited to the next row."""
        quiet_s = self.screen.quiet_s if quiet_s is None else quiet_s
        deadline_s = self.time_s + MAX_SETTLE_S
        while self.time_s < deadline_s and (
            self._view.busy or self.time_s < max(self._busy_s, self._labeller.last_change_s) + quiet_s
        ):
            self._film([])

    def wait_until(self, time_s: float) -> None:
        while self.time_s < time_s:
            self._film([])

    def _film(self, inputs: Sequence[Input]) -> None:
        for event in inputs:
            if event.kind == "move":
                self._point = event.point
            else:
                self._input_s = self.time_s
        self._view = self.screen.step(inputs)
        if inputs or self._view.busy:
            self._busy_s = self.time_s
        self._labeller.observe(self._view.pixels, self.time_s)
        self._write_frame(self._compose())
        self.frame_count += 1

    def _compose(self) -> Pixels:
        view, frame = self._view, self._view.pixels.copy()
        for slot in view.slots:
            self.slots[slot] = None
            paint_slot(frame, slot, view.covers, self.time_s + self._clock_offset_s)
        if view.caret is not None:
            paint_caret(frame, view.caret, self.time_s - self._input_s)
        if self.recipe.pointer_drawn:
            paint_pointer(frame, view.pointer, self._point)
        return frame


def _thin_moves(inputs: list[Input]) -> list[Input]:
    """Of consecutive moves within one frame, only the last can be seen."""
    following = [event.kind for event in inputs[1:]] + [None]
    return [event for event, kind in zip(inputs, following, strict=False) if not event.kind == kind == "move"]
