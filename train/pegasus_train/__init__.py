"""Making recordings, training and evaluation."""
