"""Speed and memory on this machine, beside baselines."""
