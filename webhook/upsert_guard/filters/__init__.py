"""What the API server is told to send to the guard: the webhooks, and their filters in CEL."""
