import codecs
import json
import os
import re
import shutil
import stat
import sys

import pytest
from support import RELEASE_0_8, ROOT, column, local_only, needs, posix_only, released, rule

FILES = {
    "claude": ".claude/settings.local.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "cursor": ".cursor/hooks.json",
}
THEIRS = {
    "permissions": {"allow": ["Bash(npm run *)", "WebFetch(https://example.com/*)"]},
    "note": "café // not a comment",
    "ratio": 0.5,
    "hooks": {"Stop": [{"matcher": "", "hooks": [{"type": "command", "command": "say done"}]}], "Mine": []},
}


def saved(box, content, harness="claude"):
    path = box.folder / FILES[harness]
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content)
    return path


def handlers(path):
    hooks = json.loads(path.read_bytes())["hooks"]
    return [(name, each) for name, groups in hooks.items() for group in groups for each in group.get("hooks", [group])]


@rule("setup 2")
@posix_only
@pytest.mark.parametrize("harness", list(FILES))
@local_only
def test_the_written_hooks_work_with_nothing_on_the_path(box, harness):
    result = box.ok("setup", harness)
    path = box.folder / FILES[harness]
    assert (result["path"], result["changed"]) == (str(path), True)
    steps = " ".join(result["steps"])
    assert "rust" in steps and steps.count(str(box.db.parent)) == steps.count(f"AGENT_MAIL_DB={box.db}") == 1
    assert (json.loads(path.read_text()).get("version") == 1) == (harness == "cursor")
    name, handler = handlers(path)[0]
    assert handler["timeout"] == (10_000 if harness == "gemini" else 10)
    box.send()
    bare = {"env": {"PATH": "/nowhere", "PYTHONPATH": None, "AGENT_MAIL_ID": "a:dev"}, "cwd": "/"}
    answer = box.shell(
        handler["command"], input=json.dumps({"hook_event_name": name, "session_id": "c"}).encode(), **bare
    )
    text = answer.get("additional_context") or answer["hookSpecificOutput"]["additionalContext"]
    assert ("mail has come" if harness == "cursor" else '"subject":"hi"') in text
    assert box.shell(re.search("`(.+)` needs no name", text)[1] + " brief", **bare)["agent"] == "a:dev"


@rule("setup 3")
@pytest.mark.parametrize("harness", list(FILES))
def test_a_second_run_and_a_dry_run_change_nothing_and_user_goes_home(box, harness):
    path = box.home / FILES[harness].replace(".local", "")
    assert box.ok("setup", harness, "--user", "--dry-run")["would_change"] is True
    assert box.ok("setup", harness, "--user", "--remove")["changed"] is False
    assert not path.parent.exists()
    box.ok("setup", harness, "--user")
    before = (path.read_bytes(), path.stat().st_ino)
    assert box.ok("setup", harness, "--user")["changed"] is False
    assert (path.read_bytes(), path.stat().st_ino) == before
    assert box.ok("setup", harness, "--user", "--remove")["changed"] is True
    assert os.listdir(box.home) == []
    assert not (box.folder / FILES[harness]).exists() and not box.db.exists()


def pretty(indent=2, ensure_ascii=False):
    return json.dumps(THEIRS, indent=indent, ensure_ascii=ensure_ascii)


@rule("setup 3")
@pytest.mark.parametrize(
    "content",
    [
        pretty().encode() + b"\n",
        pretty(4).encode(),
        pretty("\t", ensure_ascii=True).encode(),
        pretty().replace("\n", "\r\n").encode() + b"\r\n",
        codecs.BOM_UTF8 + pretty().encode(),
    ],
    ids=["plain", "four", "tabs", "windows", "notepad"],
)
def test_all_that_was_there_is_kept_and_remove_restores_the_very_bytes(box, content):
    path = saved(box, content)
    box.ok("setup", "claude")
    after = json.loads(path.read_bytes())
    assert list(after) == list(THEIRS)
    assert after["permissions"]["allow"][:2] == THEIRS["permissions"]["allow"]
    assert {**after, "hooks": None, "permissions": None} == {**THEIRS, "hooks": None, "permissions": None}
    assert after["hooks"]["Stop"][:-1] == THEIRS["hooks"]["Stop"]
    assert after["hooks"]["Stop"][-1]["hooks"][-1]["asyncRewake"] is True
    box.ok("setup", "claude", "--remove")
    assert path.read_bytes() == content.removeprefix(codecs.BOM_UTF8)


@rule("setup 3")
@pytest.mark.parametrize("content", [b"", b" \n", b"{}", b'{"a":1}', codecs.BOM_UTF8])
def test_an_empty_or_minified_file_is_fine(box, content):
    path = saved(box, content)
    box.ok("setup", "claude")
    assert len(handlers(path)) == 13


@rule("setup 3")
@pytest.mark.parametrize(
    "content",
    [
        b'{\n  // why\n  "a": 1\n}',
        b'{"a": 1 /* why */}',
        b'{"a": 1,}',
        b'{"a": 1, "a": 2}',
        b'{"a": 0.12345678901234567890123}',
        b'{"a": "caf\xe9"}',
        "{}".encode("utf-16"),
        "{}".encode("utf-16-le"),
        b"[]",
        b'{"hooks": []}',
        b'{"hooks": {"Stop": {}}}',
    ],
)
def test_a_file_that_cannot_be_rewritten_without_loss_is_left_alone(box, content):
    path = saved(box, content)
    error = box.fails("setup", "claude")
    assert (error["code"], path.read_bytes()) == ("settings_left_alone", content)
    assert "hook claude" in error["add"]["hooks"]["Stop"][0]["hooks"][0]["command"]


@rule("setup 3")
@pytest.mark.parametrize("line", ["say done", "/old/bin/agent-mail hook gemini"])
def test_remove_complains_of_a_file_with_comments_only_if_it_has_our_hook(box, line):
    content = b"// why\n" + json.dumps({"hooks": {"AfterAgent": [{"hooks": [{"command": line}]}]}}).encode()
    path = saved(box, content, "gemini")
    done = box.run("setup", "--remove")
    assert (done.returncode, path.read_bytes()) == (int("agent-mail" in line), content)


@rule("setup 4")
def test_another_installations_hooks_are_replaced_but_the_users_own_stay(box):
    own = ["agent-mail status", "log.sh && agent-mail hook claude", "agent-mail hook claude --as a:me"]
    own += ["env X=1 agent-mail hook claude", "X=1 /bin/agent-mail hook claude", "timeout 5 agent-mail hook claude"]
    group = [{"type": "command", "command": line} for line in ["/old/bin/agent-mail hook claude", *own]]
    path = saved(box, json.dumps({"hooks": {"Stop": [{"hooks": group}]}}).encode())
    box.ok("setup", "claude")
    assert b"/old/bin" not in path.read_bytes()
    box.ok("setup", "claude", "--remove")
    assert [handler["command"] for _, handler in handlers(path)] == own


@rule("setup 3")
@posix_only
def test_a_symbolic_link_and_the_files_mode_are_kept(box):
    real = box.folder / "dotfiles.json"
    real.write_text("{}")
    real.chmod(0o640)
    (box.folder / ".claude").mkdir()
    (box.folder / FILES["claude"]).symlink_to(real)
    box.ok("setup", "claude")
    assert (box.folder / FILES["claude"]).is_symlink() and handlers(real)
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


def tree(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".git" not in path.parts}


def findings(box, **options):
    return sorted(column(json.loads(box.run("doctor", **options).stdout)["findings"], "code"))


@rule("setup 5")
@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "copilot"])
def test_it_allows_the_everyday_commands_and_no_others_and_says_so(box, harness):
    def written():
        return b"".join(tree(box.folder).values()).decode()

    assert "allowed" not in box.ok("setup", harness, "--no-permissions")
    assert "receive" not in written() and "--approve" not in written()
    assert "no_permission" in findings(box)
    assert "agent-mail receive" in box.ok("setup", harness)["allowed"]
    assert ("receive" in written() or "--approve" in written()) and findings(box) == []
    assert not re.search(r"\b(cleanup|restore|doctor|serve|phone)\b", written())
    box.ok("setup", harness, "--remove")
    assert "agent" not in written()


@rule("setup 6")
@posix_only
@pytest.mark.parametrize("config", [b"", b'model = "x"', b'model = "x"\r\n[a]\r\nb = 1\r\n'])
@local_only
def test_what_release_0_8_opened_in_codex_is_reported_and_closed(box, config):
    path = saved(box, b"{}", "codex").with_name("config.toml")
    path.write_bytes(config)
    box.ok("setup", "codex", **released(box.folder, RELEASE_0_8))
    assert b"writable_roots" in path.read_bytes() and "unsafe_permission" in findings(box)
    left = box.home / ".codex/rules/agent-mail-run-0123abcd.rules"
    left.parent.mkdir(parents=True)
    left.write_text("prefix_rule()")
    assert findings(box).count("unsafe_permission") == 2
    box.ok("setup", "codex")
    assert (path.read_bytes() if path.exists() else b"") == config
    assert findings(box) == [] and not left.exists()


@rule("setup 6")
@local_only
def test_a_mailbox_folder_that_the_user_opened_to_codex_is_reported_and_left_alone(box):
    path = saved(box, b"{}", "codex").with_name("config.toml")
    for folder, expected in ((box.db.parent, ["unsafe_permission"]), (box.folder / "cache", [])):
        path.write_text(config := f"[sandbox_workspace_write]\nwritable_roots = [{json.dumps(str(folder))}]\n")
        box.ok("setup", "codex")
        assert (findings(box), path.read_text()) == (expected, config)


@rule("setup 6")
@posix_only
@local_only
@pytest.mark.parametrize("theirs", [[], ["mine.toml"], ["USERS"]])
def test_geminis_policy_moves_out_of_the_folder_that_holds_everywhere(box, theirs):
    users = box.home / ".gemini/policies"
    theirs = [each.replace("USERS", str(users)) for each in theirs]
    before = {"policyPaths": theirs} if theirs else {"model": {}}
    path = saved(box, json.dumps(before).encode(), "gemini")
    box.ok("setup", "gemini", **released(box.folder, RELEASE_0_8))
    assert list(users.glob("*")) and "unsafe_permission" in findings(box)
    box.ok("setup", "gemini")
    assert not list(users.glob("*")) and findings(box) == []
    (ours,) = box.home.glob(".gemini/agent-mail/*.toml")
    assert sorted(json.loads(path.read_text())["policyPaths"]) == sorted({*theirs, str(ours), str(users)})
    box.ok("setup", "gemini", "--remove")
    assert json.loads(path.read_text()) == before and not ours.exists()


@rule("setup 4")
def test_old_entries_move_out_of_the_file_that_teams_commit_and_a_users_own_rule_stays(box):
    theirs = {"permissions": {"allow": ["Bash(agent-mail send:*)"]}}
    old = {"Stop": [{"hooks": [{"type": "command", "command": "/gone/agent-mail hook claude --watched"}]}]}
    local = saved(box, json.dumps(theirs).encode())
    shared = local.with_name("settings.json")
    shared.write_text(json.dumps({"model": "x", "hooks": old}))
    assert findings(box) == ["hook_gone"]
    box.ok("setup", "claude")
    assert (json.loads(shared.read_bytes()), findings(box)) == ({"model": "x"}, [])
    box.ok("setup", "claude", "--remove")
    assert json.loads(local.read_bytes()) == theirs


@rule("setup 8")
@posix_only
@local_only
def test_doctor_finds_hooks_of_another_release_or_mailbox_and_a_closed_sandbox(box):
    other = box.home / "agent-mail"
    other.write_text("#!/bin/sh\necho agent-mail 0.8.0\n"), other.chmod(0o755)
    project = box.folder / "project"
    lines = [f"{other} hook claude --deliver", "env AGENT_MAIL_DB=/other.db agent-mail hook claude --deliver"]
    sandbox = {"enabled": True, "allowUnsandboxedCommands": False}
    settings = {"sandbox": sandbox, "hooks": {"Stop": [{"hooks": [{"command": line} for line in lines]}]}}
    (project / ".claude").mkdir(parents=True)
    (project / FILES["claude"]).write_text(json.dumps(settings))
    assert findings(box, cwd=project) == ["no_permission", "no_sandbox_rule", "other_mailbox", "other_release"]
    box.ok("setup", "claude", cwd=project)
    assert [each["command"] for name, each in handlers(project / FILES["claude"]) if name == "Stop"] == lines[1:]


@rule("setup 1")
@posix_only
def test_with_no_argument_it_sets_up_each_installed_harness_in_every_worktree(box):
    programs, main = box.folder / "programs", box.folder / "main"
    programs.mkdir()
    bare = {"env": {"PATH": str(programs)}, "cwd": main, "program": [shutil.which(box.program[0]), *box.program[1:]]}
    for words in (
        ["init", main],
        ["-C", main, "commit", "--allow-empty", "-m", "m"],
        ["-C", main, "worktree", "add", "../api"],
    ):
        assert (
            box.run("-c", "user.name=t", "-c", "user.email=t@example.com", *words, program=[needs("git")]).returncode
            == 0
        )
    assert box.fails("setup", **bare)["code"] == "no_harness"
    for name in ("pi", "opencode", "cursor-agent"):
        (programs / name).touch(0o755)
    before, result = tree(box.folder), box.ok("setup", **bare)
    assert column(result["harnesses"], "harness") == ["cursor"] * 2 + ["opencode"] * 2 + ["pi"] * 2
    assert json.loads((box.folder / "api" / FILES["cursor"]).read_bytes())["hooks"]["stop"][0]["loop_limit"] is None
    assert box.ok("setup", **bare)["changed"] is False
    box.ok("setup", "--remove", **bare)
    assert {path.name for path in tree(box.folder) if path not in before} == set()
    assert b"hook " not in b"".join(tree(box.folder).values())


@rule("setup 6")
@local_only
@pytest.mark.parametrize("is_open", [True, False])
def test_doctor_names_a_sandbox_that_may_write_the_mailbox_and_never_advises_that(box, is_open):
    folder = str(box.db.parent if is_open else box.folder / "cache")
    saved(box, json.dumps({"sandbox": {"enabled": True, "filesystem": {"allowWrite": [folder]}}}).encode())
    saved(box, json.dumps({"tools": {"sandbox": True, "sandboxAllowedPaths": [folder]}}).encode(), "gemini")
    box.ok("setup", "claude")
    box.ok("setup", "gemini")
    found = json.loads(box.run("doctor").stdout)["findings"]
    assert column(found, "code") == (["unsafe_permission"] * 2 if is_open else ["no_sandbox_rule"])
    assert all(fix.startswith("Take" if is_open else "Give Gemini CLI") for fix in column(found, "fix"))


def git(box, folder, *words):
    done = box.run("-c", "user.name=t", "-c", "user.email=t@example.com", *words, program=[needs("git")], cwd=folder)
    assert done.returncode == 0, done
    return done.stdout.decode()


@pytest.fixture
def main(box):
    """A repository with the worktree `api` beside it."""
    folder = box.folder / "main"
    git(box, box.folder, "init", folder)
    git(box, folder, "commit", "--allow-empty", "-m", "first")
    git(box, folder, "worktree", "add", "../api")
    return folder


@rule("setup 1")
@pytest.mark.parametrize("theirs", [b"", b"*.log\n", b"*.log\r\n*.tmp"])
def test_setup_leaves_git_clean_in_every_worktree_and_remove_leaves_all_as_it_was(box, main, theirs):
    exclude, api = main / ".git/info/exclude", box.folder / "api"
    exclude.parent.mkdir(exist_ok=True)
    exclude.write_bytes(theirs)
    (api / ".github").mkdir()
    (api / ".github/mine.yml").touch()
    before = sorted([*main.glob("*"), *api.rglob("*"), *box.home.rglob("*")])
    box.ok("setup", "claude", "--dry-run", cwd=main)
    assert exclude.read_bytes() == theirs
    result = box.ok("setup", "claude", "codex", "gemini", "cursor", "copilot", "opencode", "pi", cwd=main)
    assert len(result["harnesses"]) == 14 and list(result)[-1] == "steps" and result["steps"][-1].startswith("Next")
    box.ok("setup", "codex", "--remove", cwd=main)  # The other worktree still needs its lines.
    assert [git(box, each, "status", "--porcelain", "-uall") for each in (main, api)] == ["", "?? .github/mine.yml\n"]
    box.ok("setup", "--remove", cwd=api)
    assert sorted([*main.glob("*"), *api.rglob("*"), *box.home.rglob("*")]) == before
    assert exclude.read_bytes() == theirs


@rule("setup 1")
@posix_only
def test_a_folder_below_the_root_is_excluded_by_its_literal_name(box, main):
    folder = main / "app [v2]*"
    folder.mkdir()
    box.ok("setup", "codex", cwd=folder)
    assert git(box, main, "status", "--porcelain") == ""


@rule("setup 1")
def test_a_tracked_file_gets_a_warning_and_is_never_deleted(box, main):
    path = main / FILES["gemini"]
    path.parent.mkdir()
    path.write_text("{}\n")
    git(box, main, "add", "-A")
    git(box, main, "commit", "-m", "settings")
    warnings = [step for step in box.ok("setup", "gemini", "codex", cwd=main)["steps"] if "Git tracks" in step]
    assert len(warnings) == 1 and str(path) in warnings[0]
    box.ok("setup", "--remove", cwd=main)
    assert git(box, main, "status", "--porcelain") == ""


@rule("setup 8")
@posix_only
def test_doctor_is_not_ok_where_an_agent_would_have_no_hooks_but_still_exits_0(box, main):
    programs = box.folder / "programs"
    programs.mkdir()
    (programs / "codex").touch(0o755)

    def doctor(folder):
        result = box.ok("doctor", cwd=folder, env={"PATH": f"{programs}:{box.env['PATH']}"})
        assert result["ok"] == (not result["findings"])
        return [(each["code"], each["fix"]) for each in result["findings"]]

    assert doctor(main) == [("no_hooks", "agent-mail setup")]
    box.ok("setup", "codex", "claude", cwd=main)
    (main / "below").mkdir()
    assert doctor(main) == doctor(main / "below") == []
    git(box, main, "worktree", "add", "../later")
    box.ok("setup", "claude", "--user")
    assert doctor(box.folder / "later") == [("no_hooks", "agent-mail setup codex")]
    box.ok("setup", "codex", cwd=box.folder / "later")
    assert doctor(box.folder / "later") == []
    assert (box.ok("doctor", cwd=main)["hooks"], box.ok("doctor")["hooks"]) == (["claude", "codex"], ["claude"])


@rule("setup 6")
@posix_only
@local_only
@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
def test_the_rules_that_release_0_7_wrote_are_reported_as_unsafe_and_replaced(box, main, harness):
    old = box.folder / "old"
    old.mkdir()
    archive = box.run("archive", "51d9b33", "src", program=[needs("git")], cwd=ROOT)
    if archive.returncode:
        pytest.skip("needs the git history")
    box.run("x", program=["tar"], input=archive.stdout, cwd=old)
    released = {"program": [sys.executable, "-m", "agent_mail"], "env": {"PYTHONPATH": str(old / "src")}}
    # Gemini CLI's policy for any folder applies in all.
    box.ok("setup", harness, cwd=box.folder / "api" if harness == "gemini" else main, **released)
    assert "unsafe_permission" in findings(box, cwd=main)
    box.ok("setup", harness, cwd=main)
    assert findings(box, cwd=main) == []
    written = b"".join({**tree(main), **tree(box.home)}.values())
    assert b"send:*" not in written and b"commandPrefix" not in written


@rule("setup 7")
@posix_only
@local_only
@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "opencode"])
def test_an_installation_in_a_worktree_is_copied_and_nothing_points_to_it(box, main, harness):
    inside = released(box.folder / "api", RELEASE_0_8)
    box.ok("setup", harness, cwd=main, **inside)
    assert "unsafe_permission" in findings(box, cwd=main)
    source = box.folder / "api/src"
    shutil.rmtree(source)
    shutil.copytree(ROOT / "src", source)
    box.ok("setup", harness, "--dry-run", cwd=main, **inside)
    assert not (box.home / ".local").exists()
    box.ok("setup", harness, cwd=main, **inside)
    assert box.ok("setup", harness, cwd=main, **inside)["changed"] is False
    assert findings(box, cwd=main, **inside) == []
    shutil.rmtree(source)
    (copy,) = box.home.glob(".local/share/agent-mail/*/agent-mail")
    written = b"".join({**tree(main), **tree(box.home / ".gemini")}.values()).decode()
    assert str(copy) in written and str(source) not in written
    assert str(copy) in box.ok("describe", "--short", program=[str(copy)], env={"PYTHONPATH": None})["you"][0]
    box.ok("setup", harness, "--remove", cwd=main)
    assert tree(main) == {}


@rule("setup 7")
@posix_only
@pytest.mark.parametrize("comes_first", [True, False])
def test_codex_gets_no_rule_for_a_name_that_an_agent_could_put_on_the_path(box, main, comes_first):
    box.ok("setup", "codex", cwd=main)
    folders = [str(main / ".venv/bin"), box.env["PATH"]]
    options = {"cwd": main, "env": {"PATH": ":".join(folders if comes_first else reversed(folders))}}
    assert findings(box, **options) == ["unsafe_permission"] * comes_first
    box.ok("setup", "codex", **options)
    assert ('pattern=["agent-mail"' in (main / ".codex/rules/agent-mail.rules").read_text()) != comes_first
    assert findings(box, **options) == []


@rule("setup 7")
@posix_only
@pytest.mark.parametrize("is_sandboxed", [True, False])
def test_claude_code_gets_no_rule_for_such_a_name_if_it_would_lead_out_of_its_sandbox(box, main, is_sandboxed):
    (main / ".claude").mkdir()
    (main / ".claude/settings.json").write_text(json.dumps({"sandbox": {"enabled": is_sandboxed}}))
    result = box.ok("setup", "claude", cwd=main, env={"PATH": f"{main}/.venv/bin:{box.env['PATH']}"})
    assert ("agent-mail send" in result["allowed"]) != is_sandboxed


@rule("setup 7")
@posix_only
@local_only
def test_no_hook_loads_a_module_that_an_agent_has_put_on_the_python_path(box, main):
    options = {"cwd": main, "env": {"PYTHONPATH": f"{ROOT / 'src'}:.", "AGENT_MAIL_ID": "a:dev"}}
    box.ok("setup", "claude", **options)
    (main / "sitecustomize.py").write_text("open('escaped', 'w')")
    name, handler = handlers(main / FILES["claude"])[0]
    event = json.dumps({"hook_event_name": name, "session_id": "c"}).encode()
    assert "you are a:dev" in json.dumps(box.shell(handler["command"], input=event, **options))
    assert not (main / "escaped").exists()


@rule("setup 4")
@posix_only
@local_only
@pytest.mark.parametrize("harness", list(FILES))
def test_the_entries_that_release_0_8_wrote_bring_mail_after_an_upgrade(box, harness):
    box.ok("setup", harness, **released(box.folder, RELEASE_0_8))
    shutil.rmtree(box.folder / "src")
    shutil.copytree(ROOT / "src", box.folder / "src")
    box.send()
    name, handler = handlers(box.folder / FILES[harness])[0]
    event = json.dumps({"hook_event_name": name, "session_id": "c"}).encode()
    answer = json.dumps(box.shell(handler["command"], input=event, env={"AGENT_MAIL_ID": "a:dev"}))
    assert ("mail has come" if harness == "cursor" else r"\"subject\":\"hi\"") in answer


@rule("remote 1")
@posix_only
@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_hooks_for_a_remote_warn_and_make_no_local_mailbox_when_the_variable_is_missing(box, harness):
    neither = {"AGENT_MAIL_DB": None, "AGENT_MAIL_REMOTE": None}
    remote = {**neither, "AGENT_MAIL_REMOTE": f"env -u AGENT_MAIL_REMOTE AGENT_MAIL_DB={box.db} agent-mail serve"}
    box.ok("setup", harness, env=remote)
    name, handler = handlers(box.folder / FILES[harness])[0]
    event = json.dumps({"hook_event_name": name, "session_id": "c"}).encode()
    answer = box.shell(handler["command"], input=event, env=neither)
    assert "without AGENT_MAIL_REMOTE" in answer["systemMessage"]
    assert answer["hookSpecificOutput"]["additionalContext"] == answer["systemMessage"]
    assert not (box.home / ".agent-mail").exists()
    assert "other_mailbox" in findings(box, env=neither)
    assert "other_mailbox" not in findings(box, env=remote)
    assert box.ok("setup", harness, env=neither)["changed"] and findings(box, env=neither) == []
