"""Footage for the natural domain, and the predictor that is trained on it."""
