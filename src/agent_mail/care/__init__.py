"""Care of the file: `doctor`, `backup`, `restore` and `cleanup`."""
