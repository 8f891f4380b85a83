"""The screen detector: find changed patches, set aside those no action made, and group the rest into events."""
