"""Speed and memory on this machine, beside two baselines."""
