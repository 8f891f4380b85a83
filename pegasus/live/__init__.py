"""Watch a live source: its events as they close, with a store and narration on request."""

from pegasus.live.watching import Watch

__all__ = ["Watch"]
