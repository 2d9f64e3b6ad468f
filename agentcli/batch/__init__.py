"""Asks one prompt of each row of a table."""
