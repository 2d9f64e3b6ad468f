"""Aids for writing a tool: starting one, checking it, typing its arguments, and comparing its results."""
