"""Events and tokens in the formats of other tools."""

from pegasus.exporting.run import export

__all__ = ["export"]
