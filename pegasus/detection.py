"""Choose the detector for a domain, and find the events of a video file with it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from pegasus.boundaries.natural.detector import NaturalDetector
from pegasus.boundaries.natural.predictor import Predictor
from pegasus.boundaries.natural.sampling import Embed
from pegasus.boundaries.protocol import BoundaryDetector, Event, join_pieces, run_detector
from pegasus.boundaries.screen.detector import ScreenDetector
from pegasus.boundaries.settings import DetectorSettings
from pegasus.boundaries.whole_frame import WholeFrameDetector
from pegasus.settings import Domain, Settings
from pegasus.video import Video

if TYPE_CHECKING:
    from pegasus.tokens.model import Model


@dataclass(frozen=True)
class Sight:
    """What the natural detector is handed of a model."""

    embed: Embed
    predictor: Predictor | None

    @classmethod
    def of(cls, model: Model, settings: Settings) -> Sight:
        return cls(model.embed_image, model.predictor_for(settings))


def make_detector(settings: Settings, sight: Sight | None = None) -> BoundaryDetector:
    """Only the natural domain needs `sight`."""
    if settings.domain == "natural":
        assert sight
        return NaturalDetector(sight.embed, settings.natural, sight.predictor)
    return screen_detector(settings.detector)


def detector_for(settings: Settings, model: Model | None) -> BoundaryDetector:
    """The default model is loaded only if the domain needs one and none is given."""
    if settings.domain != "natural":
        return make_detector(settings)
    from pegasus.tokens.model import default_model

    return make_detector(settings, Sight.of(model or default_model(), settings))


def screen_detector(settings: DetectorSettings) -> BoundaryDetector:
    return ScreenDetector(settings) if settings.score == "local" else WholeFrameDetector(settings)


def detect(
    video: str | os.PathLike[str] | Video,
    *,
    domain: Domain | None = None,
    detector: BoundaryDetector | DetectorSettings | Settings | None = None,
    model: Model | None = None,
) -> Iterator[Event]:
    """Yield a video's events in order, with the pieces of each continuous change joined.

    Only the natural domain uses a model.
    """
    if not isinstance(detector, BoundaryDetector):
        settings = detector if isinstance(detector, Settings) else Settings(detector or DetectorSettings())
        detector = detector_for(replace(settings, domain=domain or settings.domain), model)
    return join_pieces(run_detector(detector, video if isinstance(video, Video) else Video(video)))
