"""Jobs that live on the server: batches, timelines and evaluations."""
