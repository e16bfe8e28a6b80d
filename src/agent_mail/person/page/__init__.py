"""The dashboard in a browser. `files/` has what is served."""
