"""One handler per command: check the input, call the store, shape the output."""
