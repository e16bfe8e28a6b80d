"""Pushes to a person's phone, and the answers that come back."""
