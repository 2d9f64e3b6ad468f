"""Runs a tool's code away from the agent's loop and terminal. A worker runs this too, so it needs no library."""
