"""The seam: all that differs between operating systems, each piece with its fallback."""
