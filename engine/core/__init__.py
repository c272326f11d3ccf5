"""The engine: choosing and loading a model, and the plan, compute and assemble steps of a request."""
