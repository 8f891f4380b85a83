"""Vision-language models, and the bounded memories that decide what they are shown."""
