"""From events to tokens: crops, the backbone and the heads. Importing this package does not import torch."""
