"""Runs plugins on another Python: that of their PEP 723 environment, or the one that their folder names."""
