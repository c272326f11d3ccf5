"""The HTTP API, who gets in, and what the server stores. Nothing here needs Gradio."""
