"""Training the inverse dynamics model."""
