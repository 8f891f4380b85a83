"""Fit the projection, the delta coder and the summarizer on unlabelled recordings."""

from pegasus_train.heads.run import train_heads

__all__ = ["train_heads"]
