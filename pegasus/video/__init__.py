"""Video files as pictures with true times. This is the only package that knows PyAV."""

from pegasus.video.picture import Frame, Picture
from pegasus.video.reader import Video

__all__ = ["Frame", "Picture", "Video"]
