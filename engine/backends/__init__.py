"""Models: a prefix and questions go in, label logits come out."""
