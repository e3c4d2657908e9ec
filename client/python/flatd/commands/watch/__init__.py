"""python -m flatd watch. It follows client/flatctl/watch, and the same tests hold both."""
