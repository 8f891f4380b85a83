"""Screen recordings with script-made action labels, from generated web apps and real desktop programs."""

from pegasus_train.recorder.corpus import make_recording, make_recordings
from pegasus_train.recorder.recipe import Recipe, draw_recipe

__all__ = ["Recipe", "draw_recipe", "make_recording", "make_recordings"]
