"""Predict the actions of one store, and write them."""

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path

import cv2

from pegasus.actions.idm.checkpoint import Checkpoint, tokens_fingerprint
from pegasus.actions.idm.trajectories import trajectories
from pegasus.actions.idm.typed import with_typed_text
from pegasus.actions.log import Action
from pegasus.actions.ocr import has_ocr
from pegasus.actions.predictions import (
    PREDICTIONS_VERSION,
    Origin,
    action_row,
    encode_predictions,
    predictions_path,
    read_predictions,
)
from pegasus.errors import StoreError
from pegasus.locations import is_local, list_folder, write_whole
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.store.format import SUFFIX
from pegasus.store.placing import claim

TRAJECTORIES_SUFFIX = ".trajectories"
INDEX_NAME = "trajectories.jsonl"
OWN_FILE = re.compile(r"[0-9a-f]{8}(-\d+\.png|\.done)")


class Predictor:
    """`video` is where the stores' video is, or a folder of videos, if they have moved."""

    def __init__(self, checkpoint: Checkpoint, read_text: bool = True, video: Path | None = None) -> None:
        self._checkpoint, self._video = checkpoint, video
        self._read_text = read_text and has_ocr()

    def actions(self, recording: Recording) -> list[Action]:
        from pegasus.actions.idm.inputs import Steps
        from pegasus.actions.idm.predict import predict

        if recording.record.settings["domain"] != "screen":
            raise StoreError(f"{recording.path}: it is natural video, and an IDM reads screens")
        self._checkpoint.check(tokens_fingerprint(recording.record), recording.path)
        actions = predict(self._checkpoint.network, Steps.of_events(recording))
        if self._read_text and any(action.type == "type" for action in actions):
            return with_typed_text(actions, recording, Pictures(recording, self._video, between=True))
        return actions

    def saved_actions(self, recording: Recording, place: Path) -> tuple[list[Action], bool]:
        """The actions, and whether they are new. They are kept where they would be for a store at `place`."""
        crc32 = recording.record.arrays["steps"].crc32
        origin = Origin(PREDICTIONS_VERSION, self._checkpoint.fingerprint, self._read_text, crc32)
        with claim(place) as scratch:
            saved = read_predictions(place, recording.record)
            if saved and saved[0] == origin:
                return saved[1], False
            actions = self.actions(recording)
            write_whole(predictions_path(place), encode_predictions(origin, actions), scratch)
        return actions, True

    def save_trajectories(
        self, recording: Recording, actions: list[Action], place: Path, min_confidence: float
    ) -> None:
        """A folder with a line for each trajectory, and the screenshots. A marker, written last, shows it whole."""
        folder = place.with_name(place.name.removesuffix(SUFFIX) + TRAJECTORIES_SUFFIX)
        runs = list(trajectories(actions, recording, min_confidence))
        contents = [[(turn.screenshot_s, action_row(turn.action)) for turn in turns] for turns in runs]
        digest = hashlib.sha256(repr((recording.record.source, contents)).encode()).hexdigest()[:8]

        def name(time_s: float) -> str:
            return f"{digest}-{round(1000 * time_s):09d}.png"

        with claim(place) as scratch:
            old = [entry for entry, _ in list_folder(folder) if OWN_FILE.fullmatch(entry)] if folder.exists() else []
            if f"{digest}.done" in old:
                return
            if not old and (folder / INDEX_NAME).exists():
                raise StoreError(f"{folder / INDEX_NAME}: nothing shows that Pegasus wrote this; move it away first")
            pictures = Pictures(recording, self._video, between=True)
            if is_local(folder):
                folder.mkdir(exist_ok=True)
            for time_s, picture in pictures.at(turn.screenshot_s for turns in runs for turn in turns):
                write_whole(folder / name(time_s), cv2.imencode(".png", picture.rgb()[..., ::-1])[1].tobytes(), scratch)
            about = {"video": place.name.removesuffix(SUFFIX), "width": recording.size[0], "height": recording.size[1]}
            steps = (
                [{"screenshot": name(turn.screenshot_s), "code": turn.code} | action_row(turn.action) for turn in turns]
                for turns in runs
            )
            lines = "".join(json.dumps(about | {"steps": each}) + "\n" for each in steps)
            write_whole(folder / INDEX_NAME, lines.encode(), scratch)
            for stale in (entry for entry in old if not entry.startswith(digest)):
                with suppress(FileNotFoundError):
                    (folder / stale).unlink()
            write_whole(folder / f"{digest}.done", b"", scratch)
