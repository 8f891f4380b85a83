"""PySceneDetect as a baseline. It runs in its own process, since its OpenCV build clashes with ours."""

import csv
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from pegasus.boundaries import Event
from pegasus.errors import PegasusError, UsageError
from pegasus_train.evaluation.events_labels import Labelled, Matches, match_events

INSTALL_HINT = (
    "To compare with PySceneDetect: python -m venv peer && peer/bin/pip install scenedetect opencv-python-headless, "
    "then pass --peer-python peer/bin/python"
)
THRESHOLDS = [0.01 * 1.5**power for power in range(21)]  # up to its default, which finds next to nothing on screens
MERGE_S = 1.0


def has_peer(python: str) -> bool:
    try:
        return subprocess.run([python, "-c", "import scenedetect"], capture_output=True).returncode == 0
    except OSError as error:
        raise UsageError(f"{python}: cannot be run: {error.strerror}") from error


def peer_command(python: str, video: Path, *arguments: str) -> list[str]:
    return [python, "-m", "scenedetect", "--quiet", "--input", str(video.absolute()), *arguments]


def run_peer(python: str, video: Path, *arguments: str) -> None:
    run = subprocess.run(peer_command(python, video, *arguments), capture_output=True, text=True)
    if run.returncode:
        cause = (run.stderr + run.stdout).strip().splitlines() or ["it gave no reason"]
        raise PegasusError(f"{video}: PySceneDetect failed: {cause[-1]}")


def best_peer_matches(python: str, recordings: Sequence[Labelled]) -> Matches:
    """Its result at the threshold that suits these very recordings best, which favours it."""
    scored = [(_content_scores(python, recording.video), recording.actions) for recording in recordings]
    results = (
        sum((match_events(_events(scores, threshold), actions) for scores, actions in scored), Matches())
        for threshold in THRESHOLDS
    )
    return max(results, key=lambda matches: matches.f1)


def _content_scores(python: str, video: Path) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as folder:
        stats = Path(folder, "stats.csv")
        run_peer(python, video, "--stats", str(stats), "detect-content")
        rows = csv.DictReader(stats.read_text("utf-8").splitlines())
        return [(_seconds(row["Timecode"]), float(row["content_val"])) for row in rows if row["content_val"] != "None"]


def _seconds(timecode: str) -> float:
    hours, minutes, seconds = map(float, timecode.split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _events(scores: list[tuple[float, float]], threshold: float) -> list[Event]:
    events: list[Event] = []
    for time_s in (time_s for time_s, score in scores if score >= threshold):
        start_s = events.pop().start_s if events and time_s - events[-1].end_s <= MERGE_S else time_s
        events.append(Event(start_s, time_s, ()))
    return events
