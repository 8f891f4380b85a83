"""Self-contained HTML pages that show what was encoded."""

from pegasus.viewer.pages import notebook_html, view

__all__ = ["notebook_html", "view"]
