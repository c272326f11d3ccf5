"""Our own forward pass for Qwen3.5, the network of OneJev."""
