"""All that differs between operating systems: files, processes, streams and wake-ups."""
