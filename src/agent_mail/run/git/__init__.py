"""The git side of jobs: worktrees, branches, checks and landing. It knows nothing of the mailbox.

Each function blocks, can be repeated after a kill at any point, and is safe beside another `run`. It may raise a
`MailError` in words for the person, or `Stopped`. A job's own task is the task that has the job's id.
"""

from agent_mail.run.git.branches import Ask, commands, known, land_job, merged_into, open_job, tidy
from agent_mail.run.git.calls import Stopped, environment
from agent_mail.run.git.checks import run_command
from agent_mail.run.git.landing import Landed, Refused, check_base, forget_answer, land
from agent_mail.run.git.repository import HOW_TO_RESOLVE, Repository, open_repository, saved_branches
from agent_mail.run.git.tasks import TurnFolder, begin, provide, save, shelve

__all__ = [
    "HOW_TO_RESOLVE",
    "Ask",
    "Landed",
    "Refused",
    "Repository",
    "Stopped",
    "TurnFolder",
    "begin",
    "check_base",
    "commands",
    "environment",
    "forget_answer",
    "known",
    "land",
    "land_job",
    "merged_into",
    "open_job",
    "open_repository",
    "provide",
    "run_command",
    "save",
    "saved_branches",
    "shelve",
    "tidy",
]
