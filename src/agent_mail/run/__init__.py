"""`run`: mail starts one headless turn of an agent. An idle agent is no process.

The mailbox keeps all of its state and makes its decisions, in `members`, `schedule`, `turns` and `lookout`. The
machine of the agents only starts processes and prints, in `loop`, `player` and `screen`. `records` pass between them.
"""
