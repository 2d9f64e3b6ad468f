"""The steps of a model that was trained to turn a lone question into calls, and knows nothing of results.

Left to itself it calls a tool for a greeting, and repeats a call for ever. So the conversation is given to it as one
question, and what it proposes is weighed before it becomes a step.
"""
