"""`Agent`, and the `create_agent` loop that it runs."""
