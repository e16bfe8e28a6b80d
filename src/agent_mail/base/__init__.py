"""What every feature builds on: the file and its migrations, a session, operations, names, time and errors."""
