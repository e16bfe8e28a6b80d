import os

import pytest
from scratch_git import Shop
from support import WINDOWS


@pytest.fixture
def shop(tmp_path, monkeypatch):
    """A repository with one commit, and a person with git's default settings."""
    if WINDOWS:
        pytest.skip("needs POSIX shell commands")
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_", "EMAIL"))]:
        monkeypatch.delenv(name)
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    (home / ".gitconfig").write_text("[user]\nname = Pat\nemail = pat@example.com\n")
    return Shop(tmp_path.resolve() / "shop")
