"""Turns functions and LangChain tools into definitions. A worker runs this too, so it needs no library."""
