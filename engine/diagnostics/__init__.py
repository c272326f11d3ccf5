"""What tells people about this machine: the benchmark, and the check against plain transformers."""
