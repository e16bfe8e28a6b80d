"""Who is there: the roster, conversations and their names, an agent's states, and the events."""
