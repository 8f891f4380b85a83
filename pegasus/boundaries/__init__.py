"""Finding the moments when the picture changes."""
