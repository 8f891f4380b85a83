"""A simulated reach-and-place task, on which token pruning is scored."""
