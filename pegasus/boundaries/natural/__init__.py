"""Event-VStream's detector, for camera and robot video."""
