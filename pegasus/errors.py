"""Errors that describe bad input rather than a fault in Pegasus. Each message names the file and the cause."""


class PegasusError(Exception):
    """Base of every error that the command line prints as one line."""


class VideoError(PegasusError):
    """A video cannot be read."""


class ReadError(VideoError):
    """The disk or the network failed while a video was being read, which another try may get past."""


class StoreError(PegasusError):
    """A store is missing, unfinished, damaged or in the way."""


class NotAStoreError(StoreError):
    """No store was ever committed at this place."""


class LogError(PegasusError):
    """An action log cannot be read, or does not fit its video."""


class ModelError(PegasusError):
    """The backbone or the heads cannot be loaded, or do not belong together."""


class EndpointError(PegasusError):
    """A model's endpoint did not answer, even after retries."""


class UsageError(PegasusError):
    """The request cannot be carried out as given; nothing was done."""
