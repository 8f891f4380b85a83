"""A KV cache that lacks the pruned tokens but still counts them, so that decoding carries on at the right position."""

from transformers.cache_utils import Cache, DynamicLayer

from pegasus.errors import ModelError


class PrunedLayer(DynamicLayer):
    dropped = 0

    def get_seq_length(self) -> int:
        stored = super().get_seq_length()
        return stored and stored + self.dropped

    def get_mask_sizes(self, query_length: int) -> tuple[int, int]:
        return super().get_seq_length() + query_length, self.dropped

    def reset(self) -> None:
        super().reset()
        self.dropped = 0


def count_dropped(cache: Cache, dropped: int) -> None:
    for index, layer in enumerate(cache.layers):
        if type(layer) not in (DynamicLayer, PrunedLayer):
            raise ModelError(f"pruning needs the default cache and full attention, not a {type(layer).__name__}")
        cache.layers[index] = pruned = PrunedLayer()
        vars(pruned).update(vars(layer))
        pruned.dropped += dropped
