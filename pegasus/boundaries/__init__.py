"""Finding the moments when the picture changes."""

from pegasus.boundaries.protocol import BoundaryDetector, Event
from pegasus.boundaries.settings import DetectorSettings

__all__ = ["BoundaryDetector", "DetectorSettings", "Event"]
