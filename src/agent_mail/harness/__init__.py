"""Hooks for coding harnesses, and their set-up."""
