"""Guided ReAct, for a model whose chat template cannot carry a chain of calls. The setting calls it "constrained"."""
