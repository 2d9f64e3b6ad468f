"""Plugins as LangChain tools. Start at `toolbox.py`."""
