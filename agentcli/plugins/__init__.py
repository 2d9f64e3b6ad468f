"""Finds, describes and runs tools."""
