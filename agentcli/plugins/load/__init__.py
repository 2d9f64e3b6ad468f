"""Finds plugins, imports them, and knows when they have changed."""
