"""The inverse dynamics model (IDM): from a recording's events to the actions that made them."""
