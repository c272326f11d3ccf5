"""OneJev on a llama.cpp server."""
