"""Sums over stores, as people are told them."""

from dataclasses import dataclass

DENSE_TOKENS_PER_S = 1400 * 2  # a vision-language model's usual 1,400 tokens a frame, at 2 frames a second


@dataclass(frozen=True)
class Totals:
    recordings: int = 0
    duration_s: float = 0.0
    events: int = 0
    tokens_full: int = 0
    tokens_compact: int = 0

    @property
    def compression_full(self) -> float:
        return DENSE_TOKENS_PER_S * self.duration_s / max(self.tokens_full, 1)

    @property
    def compression_compact(self) -> float:
        return DENSE_TOKENS_PER_S * self.duration_s / max(self.tokens_compact, 1)

    def __str__(self) -> str:
        return (
            f"{span(self.duration_s)}, {self.events:,} events, {self.tokens_full:,} tokens "
            f"({self.tokens_compact:,} compact), compression {self.compression_full:,.0f}x "
            f"({self.compression_compact:,.0f}x compact)"
        )


def span(duration_s: float) -> str:
    if duration_s < 120:
        return f"{duration_s:.1f} s"
    return f"{duration_s / 60:.1f} min" if duration_s < 7200 else f"{duration_s / 3600:,.1f} h"
