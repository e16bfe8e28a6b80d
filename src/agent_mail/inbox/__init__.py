"""Taking mail: `receive`, `read`, `watch`, `ack` and `brief`."""
