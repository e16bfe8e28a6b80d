import sys

from agent_mail.cli import program

sys.exit(program())
