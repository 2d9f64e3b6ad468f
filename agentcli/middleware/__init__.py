"""Each behaviour of the loop, as a LangChain middleware. `agent/loop.py` puts them in order."""
