"""The `capsmlc` command: flags in, one library call, output out."""
