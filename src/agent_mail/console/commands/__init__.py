"""The commands that run on the caller's machine."""
