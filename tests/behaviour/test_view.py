import os
import shlex
import signal
import unicodedata

import pytest
from support import ago, column, needs, posix_only, rule, until
from terminal import Terminal

NASTY = "x\x1b]0;owned\x07\x1b[2J\x9b31m\u202e\u2066\r\x00\x7f\u2028y"


def frame(box, *flags, size=(80, 24)):
    done = box.run("view", *flags, env={"COLUMNS": str(size[0]), "LINES": str(size[1])})
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def cells(line):
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in line)


def team(box, size):
    box.ok("status")
    for n in range(size - 3):
        box.sql("INSERT INTO agents (agent, joined_at, coordinator) VALUES (?, 'x', 'web:lead')", f"web:worker-{n}")
    box.ask("web:ui", "web:lead", blocks="degraded", subject="Which font?")
    question = box.ask("web:api", "web:lead", "--body", "It breaks two clients.", subject="Drop v1?")["id"]
    box.pass_time(45 * 60)
    return question


@pytest.fixture
def terminal(box):
    """`view` under a shell that then reports its status and the terminal's modes."""
    needs("tmux")
    made = []

    def start(size=(80, 24), *flags, **env):
        view = shlex.join([*box.program, "view", *flags])
        script = f"trap : INT; stty -g >before; sh -c 'echo $$ >pid; exec \"$@\"' sh {view}; s=$?; stty -g >after"
        command = ["sh", "-c", f"{script}; echo status $s; sleep 60"]
        made.append(Terminal(command, {**box.env, **env}, box.folder, size))
        made[0].shows("q quit")
        return made[0]

    yield start
    for each in made:
        each.close()


def assert_restored(box, screen, status):
    assert "q quit" not in screen.shows(f"status {status}")
    assert (screen.state("alternate_on"), screen.state("cursor_flag"), screen.state("wrap_flag")) == ("0", "1", "1")
    assert (box.folder / "before").read_text() == (box.folder / "after").read_text()


@rule("dashboards 15")
@pytest.mark.parametrize("size", [(80, 24), (160, 50), (30, 8)])
def test_one_frame_fits_and_leads_with_the_worst_stuck_agent(box, size):
    team(box, 200)
    box.send("web:ui", "web:api", "日本語 🎉 e\u0301 " * 40)
    lines = frame(box, size=size).splitlines()
    assert lines[0].startswith(" web:api HALTED 45m")
    assert len(lines) < size[1] and max(map(cells, lines)) <= size[0]
    assert frame(box, "--ascii", size=size).isascii()


@rule("dashboards 15")
def test_agents_stand_under_their_coordinators_and_project_narrows_the_frame(box):
    assert frame(box).split() == ["No", "open", "questions."]
    box.join("web:idle", "web:lead")
    box.join("web:zed", "web:lead")
    box.join("web:lead")
    box.watch("web:zed")
    box.ask("ops:cron", "ops:lead")
    box.plant(created=ago(hours=2), sender="web:lead", to="web:idle")
    text = frame(box, "--project", "web", "--ascii")
    rows = [line.split() for line in text.splitlines()[3:6]]
    assert rows == [["web:lead", "never"], ["`", "web:zed", "armed"], ["`", "web:idle", "never", "1", "2h00m"]]
    assert "ops:" not in text and "ops:cron" in frame(box)


@rule("dashboards 15")
def test_the_frame_shows_ids_choices_deadlocks_and_the_board(box):
    question = box.ask("a:dev", "a:lead", "--choice", "Drop", "--choice", "Keep")["id"]
    box.ask("a:lead", "a:dev")
    task = box.ok("assign", "--from", "a:lead", "--to", "a:qa", "--subject", "Add paging")["id"]
    rows = [" ".join(line.split()) for line in frame(box, size=(140, 30)).splitlines()]
    assert any(row.startswith(question[:8]) and row.endswith("[deadlock] gate? (1) Drop (2) Keep") for row in rows)
    assert f"{task[:8]} a:qa offered Add paging" in rows


@rule("dashboards 15")
@posix_only
def test_the_dashboard_picks_a_choice_and_refuses_what_the_command_line_refuses(box, terminal):
    box.ask("a:dev", "human:operator", "--choice", "Drop", "--choice", "Keep")
    screen = terminal((160, 24))
    screen.press("a", "2", "Enter")
    screen.shows("[replied]")
    assert column(box.read(), "body") == ["Keep"]
    screen.press("r")
    screen.type("x" * 1500)
    screen.press("Enter")
    screen.shows("over the limit")
    assert box.ok("open")["total"] == 1


@rule("dashboards 15")
def test_in_a_crowd_idle_agents_do_not_bury_a_killed_one(box):
    team(box, 200)
    box.plant_watch("ops:cron", ago(minutes=5))
    assert ["ops:cron", "stale", "5m"] in [line.split() for line in frame(box).splitlines()]


@rule("calls 14")
@posix_only
def test_stored_control_characters_never_reach_the_terminal(box, terminal):
    team(box, 5)
    box.plant(sender=NASTY, to=NASTY, subject=NASTY, body=NASTY)
    box.sql("UPDATE obligations SET subject = ?, default_action = ?, sender = ?, author = ?", *[NASTY] * 4)
    box.sql("UPDATE messages SET body = ?, refs = ?, created = ?", NASTY, NASTY, NASTY)
    text = frame(box, size=(200, 50))
    assert "x\\x1b]0;owned\\x07\\x1b[2J\\x9b31m\\u202e" in text
    assert {char for char in text if not char.isprintable()} == {"\n"}
    screen = terminal((200, 50))
    screen.tmux("pipe-pane", f"cat >{box.folder}/raw")
    for keys, sign in [
        ("Enter", "See: x\\x1b"),
        ("a", "Answer x\\x1b"),
        ("Escape", "esc back"),
        ("Escape", "Recent mail"),
    ]:
        screen.press(keys)
        screen.shows(sign)
    raw = until(lambda: "Recent mail" in (text := (box.folder / "raw").read_text(errors="replace")) and text)
    assert not any(bad in raw for bad in ("\x1b]", "\x1b[2J", "\x07", "\x9b", "\u202e", "\u2066", "\0", "\x7f"))


@rule("dashboards 15")
@posix_only
@pytest.mark.parametrize("agents", [5, 200])
def test_looking_follows_a_resize_changes_nothing_and_ctrl_c_restores_the_terminal(box, terminal, agents):
    team(box, agents)
    before = box.dump()
    screen = terminal()
    assert "web:api HALTED 45m on web:lead" in screen.screen().splitlines()[0]
    assert "NOW WITH" not in screen.screen()
    screen.tmux("resize-window", "-x", 160, "-y", 50)
    screen.shows("NOW WITH")
    until(lambda: "q quit" in screen.screen().splitlines()[49])
    screen.press("Enter")
    screen.shows("It breaks two clients.")
    screen.press("Escape")
    screen.shows("Recent mail")
    screen.press("Tab", "Tab", *["NPage"] * 21)
    screen.shows(f"web:worker-{'99' if agents > 5 else '1'}")
    screen.press("C-c")
    assert_restored(box, screen, 130)
    assert box.dump() == before


@rule("dashboards 15")
@posix_only
@pytest.mark.parametrize(("size", "agents"), [((80, 24), 200), ((160, 50), 5)])
def test_the_person_answers_and_resolves(box, terminal, size, agents):
    box.join("web:lead", "human:owner")
    question = team(box, agents)
    screen = terminal(size, "--as", "human:owner")
    screen.press("a")
    screen.shows("Answer web:api")
    screen.type("Yes — drop itt")
    screen.press("BSpace", "Enter")
    screen.shows("[replied] Drop v1?")
    (answer,) = box.read("web:api")
    assert (answer["sender"], answer["body"], answer["reply_to"]) == ("human:owner", "Yes — drop it", question)
    screen.press("r", "Enter")
    screen.shows("web:ui DEGRADED")
    screen.press("r")
    screen.shows("Only web:ui may")
    assert column(box.ok("open")["open"]) == ["Which font?"]
    screen.press("q")
    assert_restored(box, screen, 0)


@rule("person 5")
@posix_only
def test_a_question_that_reaches_a_person_rings_once_notifies_and_term_restores(box, terminal):
    box.ask()
    screen = terminal(NO_COLOR="1", AGENT_MAIL_NOTIFY=f"cat >>{box.folder}/told")
    screen.tmux("pipe-pane", f"cat >{box.folder}/raw")
    box.pass_time(20 * 60)
    screen.shows("1 for a person")
    box.send(subject="later")
    screen.shows("later")
    raw = until(lambda: "later" in (text := (box.folder / "raw").read_text(errors="replace")) and text)
    assert raw.count("\a") == 1
    assert "31m" not in raw and "41m" not in raw
    until(lambda: (box.folder / "told").exists() and "gate?" in (box.folder / "told").read_text())
    os.kill(int((box.folder / "pid").read_text()), signal.SIGTERM)
    assert_restored(box, screen, 143)


@rule("dashboards 15", "dashboards 4")
@posix_only
def test_the_terminal_lists_what_needs_the_person_and_opening_their_mail_marks_it_read(box, terminal):
    box.send("a:lead", "a:dev", "Not for the person")
    box.send("a:lead", "human:operator", "Prod is down", "--body", "Since noon.")
    lines = [" ".join(line.split()) for line in frame(box).splitlines()]
    assert lines[0] == "No open questions. 1 for you."
    assert "Needs you: 1" in lines[1] and lines[2].endswith("a:lead mail Prod is down")
    screen = terminal()
    assert box.status("human:operator")["unread"] == 1
    screen.press("Enter")
    screen.shows("Since noon.")
    screen.press("Escape")
    until(lambda: "Recent mail" in (shown := screen.screen()) and "Needs you" not in shown)
    assert (box.status("human:operator")["unread"], box.status("a:dev")["unread"]) == (0, 1)


@rule("dashboards 15")
@posix_only
def test_the_terminal_sends_back_gives_accepts_and_cancels_tasks(box, terminal):
    def assign(subject, *flags):
        return box.ok("assign", "--from", "human:operator", "--to", "a:dev", "--subject", subject, *flags)["id"]

    def act(key, prompt, typed, said):
        screen.press(key)
        screen.shows(prompt)
        screen.type(typed)
        screen.press("Enter")
        screen.shows(said)

    task = assign("Back up")
    box.ok("report", "a:dev", task, "--state", "done")
    screen = terminal((120, 30))
    screen.shows("to review")
    act("b", "Send 'Back up' back", "Use gzip", "Sent back to a:dev.")
    assert "Use gzip" in box.receive()["mail"][-1]["body"]
    screen.press("r")
    screen.shows("Nobody has reported it done")
    act("g", "Give 'Back up' to", "a:qa", "Given to a:qa.")
    box.ok("report", "a:qa", task, "--state", "done")
    screen.shows("to review")
    act("r", "Accept 'Back up'?", "Thanks", "Accepted.")
    assign("Drop table")
    screen.shows("offered")
    screen.press(*"k" * 20)
    act("c", "Cancel 'Drop table'?", "Not now", "Cancelled.")
    assert sorted(column(box.ok("tasks", "--all")["tasks"], "state")) == ["resolved", "retracted"]


@rule("dashboards 4", "dashboards 7", "dashboards 10")
@posix_only
def test_the_terminal_shows_a_pause_opens_at_the_unread_and_answers_whom_its_row_names(box, terminal):
    first = box.send("human:operator", "a:db,a:ui", "Freeze", "--body", "line\n" * 40)["id"]
    box.send("a:db", "human:operator", "OK", "--reply-to", first, "--body", "word\n" * 30)
    box.send("a:ui", "human:operator", "May I merge?", "--reply-to", first)
    box.ok("pause")
    screen = terminal()
    screen.shows("A pause holds."), screen.shows("Paused: everyone")
    screen.press("Enter")
    assert "line" not in screen.shows("word")
    assert box.status("human:operator")["unread"] == 2
    screen.press("NPage", "NPage")
    until(lambda: box.status("human:operator")["unread"] == 0)
    screen.press("a")
    screen.shows("Answer a:ui")
    screen.type("Yes")
    screen.press("Enter")
    screen.shows("Sent to a:ui.")
