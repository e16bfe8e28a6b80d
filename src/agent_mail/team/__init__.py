"""Who is there: the roster, conversations, an agent's states, and the events."""
