"""The operations over a pipe: a client, and the `serve` at its other end.

The protocol is one JSON object on each line. docs/remote.md describes it.
"""

PROTOCOL = 2  # Raise it whenever an operation or its parameters change. The two ends must have the same.
MOST_BYTES = 16 << 20
# During a wait each end speaks this often, and gives the other up after a silence of that long.
PING_SECONDS = 5
SILENCE_SECONDS = 30
