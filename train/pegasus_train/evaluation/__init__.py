"""Scores for the detector and the tokens, each beside its baselines."""
