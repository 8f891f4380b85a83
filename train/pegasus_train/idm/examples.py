"""Steps with the actions that the IDM should give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pegasus.actions.idm.inputs import Steps
from pegasus.actions.idm.network import CLASSES, SLOTS
from pegasus.actions.labels import read_trajectory
from pegasus.actions.placing import Entry
from pegasus.actions.serving import label_arrays
from pegasus.recording import Recording

IGNORED = -100  # as cross_entropy has it


@dataclass(frozen=True)
class Examples:
    steps: Steps
    targets: dict[str, np.ndarray]  # each (steps, SLOTS, ...)

    @classmethod
    def of(cls, steps: Steps, entries: list[Entry]) -> Examples:
        """There is an entry for each step."""
        arrays = {
            name.removeprefix("action_"): array[:, :SLOTS]
            for name, array in label_arrays(entries, len(entries)).items()
            if name.startswith("action_") and isinstance(array, np.ndarray)
        }
        for row, entry in enumerate(entries):
            if entry.label == "unlabelled":
                arrays["type"][row] = IGNORED
            elif entry.label == "continued" and not entry.actions:
                arrays["type"][row, 0] = CLASSES.index("continued")
        arrays["xy"] = (arrays["xy"] * np.tile(steps.frame, 2)[:, None]).reshape(-1, SLOTS, 2, 2)
        arrays["xy_mask"] = arrays["xy_mask"][..., ::2]
        arrays["timing"] = (arrays.pop("time_s") - steps.span_s[:, None]).astype(np.float32)
        return cls(steps, arrays)

    @classmethod
    def of_store(cls, store: Path) -> Examples:
        entries = [entry for entry in read_trajectory(store) if entry.event is not None]
        return cls.of(Steps.of_events(Recording(store)), entries)

    @classmethod
    def joined(cls, parts: Sequence[Examples]) -> Examples:
        targets = {name: np.concatenate([part.targets[name] for part in parts]) for name in parts[0].targets}
        return cls(Steps.joined([part.steps for part in parts]), targets)
