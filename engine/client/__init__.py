"""A model over HTTP: on a JevLens server, or on any other that speaks System One."""
