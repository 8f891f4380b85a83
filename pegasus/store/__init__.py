"""The Zarr format, and sequences read from it. Nothing else knows the format, and nothing here imports torch."""
