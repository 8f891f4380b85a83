"""Find moments in a folder of stores, by a phrase or a screenshot, without decoding any video."""

from pegasus.searching.searcher import Hit, Searcher, search

__all__ = ["Hit", "Searcher", "search"]
