"""The rules: facts in, verdict out, no I/O."""
