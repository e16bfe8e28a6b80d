"""Questions and tasks: the ladder, stalls, pause, and who must hear of a change."""
