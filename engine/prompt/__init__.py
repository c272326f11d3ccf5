"""Wording, tokens and sizes: a request becomes a plan. Nothing here needs torch or transformers."""
