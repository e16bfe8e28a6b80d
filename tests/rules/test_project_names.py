"""The worktrees of one repository share a project, whatever the repository is called."""

import pytest
from library import Conversation
from support import rule


@rule("hooks 13")
@pytest.mark.parametrize("folder", ["shop", "project"])
def test_a_second_worktree_gets_the_project_of_the_first(mail, folder):
    repository, names = f"/code/{folder}", []
    for worktree in ("/code/api", repository):
        hook = Conversation(mail, worktree, None, repository=repository, worktree=worktree, may_name=True)
        hook("start")
        names.append(hook.told["agent"])
    assert names == [f"{folder}:api", f"{folder}:main"]
