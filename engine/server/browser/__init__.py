"""What the page asks of the server, and what the server keeps for each browser. These routes may change."""
