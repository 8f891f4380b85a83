"""Finding the moments when the picture changes."""

from pegasus.boundaries.detect import detect, make_detector
from pegasus.boundaries.protocol import BoundaryDetector, Event
from pegasus.boundaries.settings import DetectorSettings

__all__ = ["BoundaryDetector", "DetectorSettings", "Event", "detect", "make_detector"]
