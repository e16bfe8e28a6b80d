"""The file of `run --team`, as people write and save it."""

import pytest
from support import rule

from agent_mail import MailError
from agent_mail.run import command, team_file
from agent_mail.run.team_file import Profile

TEAM = """\
[team]
harness = claude
flags = --permission-mode acceptEdits
worktrees = yes
check = make test; echo 100% # all

[web:lead]
instructions = Split each job.
  Mind issue #12: it's café.

[web:api]
note = Endpoints and paging
flags = --model sonnet --allowedTools 'Bash(a #b)'

[web:review]
harness = codex
coordinator = web:api
pool = no
"""
RESOLVED = [
    Profile(
        "web:lead",
        "claude",
        ["--permission-mode", "acceptEdits"],
        "Split each job.\nMind issue #12: it's café.",
        None,
        None,
        True,
    ),
    Profile(
        "web:api",
        "claude",
        ["--model", "sonnet", "--allowedTools", "Bash(a #b)"],
        "",
        "Endpoints and paging",
        None,
        True,
    ),
    Profile("web:review", "codex", [], "", None, "web:api", False),
]


@pytest.fixture
def read(tmp_path):
    def load(content, agents=(), harness=None, words=()):
        (tmp_path / "team.ini").write_bytes(content if isinstance(content, bytes) else content.encode())
        written = team_file.read(str(tmp_path / "team.ini"), command._FLAGS)
        return written.flags, team_file.profiles(written, agents, harness, words)

    return load


SAVED = {
    "plain": TEAM,
    "notepad": TEAM.replace("\n", "\r\n").encode("utf-8-sig"),
    "powershell": TEAM.replace("\n", "\r\n").encode("utf-16"),
    "old mac": TEAM.replace("\n", "\r"),
    "indented": TEAM.replace("\n", "  \n\t").replace("\t[", "["),
    "capitals": TEAM.replace("[team]", "[ Team ]").replace("pool = no", "Pool: FALSE").replace("codex", "Codex"),
    "comments": "; ours\n" + TEAM.replace("= yes", "= yes ; why").replace("b)'", "b)' # it's cheap\n# model = x"),
    "quotes": TEAM.replace("Endpoints and paging", '"Endpoints and paging"').replace("codex", "'codex'"),
    "quotes and a comment": TEAM.replace("make test; echo 100% # all", '"make test; echo 100% # all"  # the tests'),
    "continued": TEAM.replace("sonnet ", "sonnet \\\n  "),
}


@rule("run 16")
@pytest.mark.parametrize("form", SAVED)
def test_it_is_read_alike_however_it_was_saved(read, form):
    assert read(SAVED[form]) == ({"worktrees": True, "check": "make test; echo 100% # all"}, RESOLVED)


@rule("run 16")
def test_a_quoted_program_that_exists_is_one_word(read, tmp_path):
    (program := tmp_path / "my agent.exe").touch(0o755)
    assert read(f'[a:b]\nprogram = "{program.as_posix()}"')[1][0].words == [program.as_posix()]


@rule("run 16")
def test_the_command_line_wins_over_the_defaults_but_not_over_an_agent(read):
    def run_as(text=TEAM, **typed):
        return [[each.harness, *each.words[:1]] for each in read(text, **typed)[1]]

    assert run_as(words=["-x"]) == [["claude", "-x"], ["claude", "--model"], ["codex"]]
    assert run_as(harness="claude") == run_as()
    assert run_as(harness="pi") == [["pi"], ["pi", "--model"], ["codex"]]
    assert run_as(agents=["web:review"]) == [["codex"]]
    assert run_as(TEAM.replace("harness = codex", "program = ./look"))[2] == [None, "./look"]
    assert run_as('[a:b]\nprogram = "python3 look.py"') == [[None, "python3"]]
    assert run_as("[team]\nprogram = a\nflags = b", agents=["a:b"], words=["c"]) == [[None, "c"]]
    assert read("[team]\nmax_turns = 5\nbudget = none")[0] == {"max_turns": 5, "budget": "none"}


@rule("run 16")
@pytest.mark.parametrize(
    ("right", "wrong", "said"),
    [
        ("worktrees", "worktres", ["`worktres` in [team]", "Did you mean worktrees?"]),
        ("note =", "notes =", ["`notes` in [web:api]", "Did you mean note?"]),
        ("pool = no", "check = true", ["`check` in [web:review]"]),
        ("= codex", "= codx", ["`harness` in [web:review]", "Did you mean codex?"]),
        ("= yes", "= yess", ["`worktrees`", "Did you mean yes?"]),
        ("worktrees = yes", "max-turns = many", ["`max-turns`", "whole number"]),
        ("= web:api", "= web:apii", ["[web:review]", "Did you mean web:api?"]),
        ("[team]", "[teem]", ["[teem]", "[team]"]),
        ("[team]", "[DEFAULT]", ["[DEFAULT]", "[team]"]),
        ("[web:api]", "[Web:API]", ["Did you mean web:api?"]),
        ("[web:api]", "[web:lead]", ["line 11"]),
        ("[web:api]", "[ web:lead ]", ["twice"]),
        ("[team]\n", "", ["line: 1"]),
        ("pool = no", "pool", ["line 18"]),
        ("pool = no", "  pool = no", ["`coordinator`", "key pool"]),
        ("pool = no", "program = x", ["[web:review]", "harness and program"]),
        ("b)'", "b)", ["`flags` in [web:api]", "quotation"]),
        ("harness = claude\n", "", ["web:lead", "--harness"]),
    ],
)
def test_a_mistake_is_named_with_the_nearest_right_word(read, right, wrong, said):
    with pytest.raises(MailError) as caught:
        read(TEAM.replace(right, wrong))
    assert [part for part in said if part not in caught.value.message] == [], caught.value.message


@rule("run 16")
def test_a_legacy_code_page_is_refused_with_its_line(read):
    with pytest.raises(MailError, match="line 9"):
        read(TEAM.encode("cp1252"))
