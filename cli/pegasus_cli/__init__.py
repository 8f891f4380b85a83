"""The `pegasus` command: each module parses arguments and calls the library."""
