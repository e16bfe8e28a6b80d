"""A key that a release has stored outlives every upgrade. The releases are run from the repository's history."""

import json
import sys

import pytest
from support import RELEASE_0_6, RELEASE_0_7, RELEASE_0_8, ROOT, linux_only, local_only, released, rule

pytestmark = [local_only, linux_only]
RELEASES = {"0.6.0": RELEASE_0_6, "0.7.0": RELEASE_0_7, "0.8.0": RELEASE_0_8}
THIS_RELEASE = {"program": [sys.executable, "-m", "agent_mail"], "env": {"PYTHONPATH": str(ROOT / "src")}}

SEND = "send --from a:lead --subject s"
ASSIGN = "assign --from a:lead"
# Each line is stored under a key of its own, by the release that is named and by every later one.
# `{name}` is the id that the line of that name got, and `{name:.8}` a prefix of it.
LINES = {
    "0.6.0": {
        "plain": f"{SEND} --to a:dev",
        "body": f"{SEND} --to a:dev --body Größe",
        "file": f"{SEND} --to a:dev --body-file notes.txt --ref notes.txt",
        "refs": f'{SEND} --to a:dev --refs ["b","a"]',
        "no_refs": f"{SEND} --to a:dev --refs []",
        "several": f"{SEND} --to a:qa,a:dev --to a:qa",
        "team": f"{SEND} --to a:*",
        "broadcast": f"{SEND} --to *",
        "threaded": f"{SEND} --to a:dev --reply-to {{plain:.8}}",
        "question": f"{SEND} --to a:dev --blocks halted",
        "terms": f"{SEND} --to a:dev --blocks none --default-action wait --delegate a:qa",
        "reply": "reply a:dev {plain} --body yes",
        "titled": "reply a:dev {body:.8} --subject other --body yes --no-ack --ref notes.txt",
        "own": "reply a:lead {plain} --body more",
        "counter": "reply a:dev {question} --body why --blocks degraded --default-action guess",
    },
    "0.7.0": {
        "quiet": f"{SEND} --to a:dev --quiet --cc a:qa,a:ops",
        "choices": f"{SEND} --to a:dev --blocks halted --choice B --choice A --cc a:qa",
        "replacing": f"{SEND} --to a:dev --replaces {{refs:.8}} --quiet",
        "interim": "reply a:dev {choices} --body soon --interim --quiet --cc a:ops",
        "chosen": "reply a:dev {choices} --choice 2",
        "closing": "reply a:lead {chosen} --body thanks --resolve",
        "asks_back": "reply a:dev {plain} --body which --blocks none --choice X --choice Y",
        "task": f"{ASSIGN} --to a:dev --subject job",
        "due": f"{ASSIGN} --to a:dev --subject job --body how --due 45m --cc a:qa --ref notes.txt",
        "paths": f"{ASSIGN} --to a:dev --subject job --path db/** --path ./api",
        "after": f"{ASSIGN} --to a:qa --subject job --after {{task:.8}}",
        "all": f"{ASSIGN} --to a:qa --subject job --after {{task}} --after {{due}} --path db --due 2h",
        "pool": f"{ASSIGN} --to a:* --subject job",
        "working": "report a:dev {task:.8} --state working",
        "blocked": "report a:dev {due} --state blocked --on {paths:.8} --body why",
        "done": "report a:dev {task} --state done --body-file notes.txt --ref notes.txt --cc a:qa",
        "reopened": f"{ASSIGN} --reopen {{task:.8}} --body again",
        "moved": f"{ASSIGN} --move {{paths}} --to a:qa --due 1h",
    },
    "0.8.0": {
        "reviewed": f"{ASSIGN} --to a:qa --subject job --after-resolved {{task:.8}}",
        "both": f"{ASSIGN} --to a:qa --subject job --after {{due}} --after-resolved {{task}} --path db",
    },
}
# What makes a line another call, which the first one's key must not pass for.
CHANGES = [
    ("plain", "--to a:qa"),
    ("plain", "--body b"),
    ("plain", "--ref notes.txt"),
    ("plain", "--reply-to {body}"),
    ("plain", "--blocks none"),
    ("plain", "--quiet"),
    ("plain", "--cc a:qa"),
    ("plain", "--replaces {body}"),
    ("question", "--default-action wait"),
    ("question", "--delegate a:qa"),
    ("question", "--choice A --choice B"),
    ("reply", "--subject other"),
    ("reply", "--interim"),
    ("reply", "--choice 1"),
    ("reply", "--resolve"),
    ("task", "--body b"),
    ("task", "--due 1h"),
    ("task", "--path db"),
    ("task", "--cc a:qa"),
    ("task", "--after {due}"),
    ("task", "--after-resolved {due}"),
    ("working", "--body b"),
    ("working", "--cc a:qa"),
]

PROGRAM = """
import json, sys
from agent_mail import Mailbox

box, receipts = Mailbox(), []
def call(method, *words, **options):
    receipts.append(method(*words, key=f"key-{len(receipts)}", **options))
    return receipts[-1]["id"]

mail = {"sender": "a:lead", "subject": "s"}
plain = call(box.send, **mail, to="a:dev")
call(box.send, **mail, to=["a:qa", "a:dev"], body="Größe", refs=["b", "a"], cc=["a:ops"], quiet=True)
call(box.send, **mail, to="a:dev", body="", refs=[], cc=[], quiet=False, reply_to=plain[:8])
question = call(box.send, **mail, to="a:dev", blocks="halted", choices=["B", "A"], default_action="wait")
call(box.reply, "a:dev", plain, body="yes", ack=False, subject="other")
call(box.reply, "a:dev", question, body="soon", interim=True)
answer = call(box.reply, "a:dev", question[:8], choice=2)
call(box.reply, "a:lead", answer, body="thanks", resolve=True)
call(box.send, **mail, to="a:dev", replaces=plain)
task = call(box.assign, **mail, to="a:dev")
other = call(box.assign, **mail, to=["a:dev"], body="how", due="45m", refs=["b"], cc=["a:qa"], paths="db/**")
call(box.assign, **mail, to="a:qa", after=task[:8])
call(box.assign, **mail, to="a:qa", after=[task, other], paths=["db", "./api"])
call(box.assign, **mail, to="a:qa", after=[], paths=[], refs=[], cc=[])
call(box.assign, **mail, to="a:qa", after=[], paths=None, due=None)
call(box.report, "a:dev", task[:8], state="working", refs=[], cc=[])
call(box.report, "a:dev", other, state="blocked", on=task, body="why")
call(box.report, "a:dev", task, state="done", body="merged", refs=["b"], cc=["a:qa"])
call(box.assign, sender="a:lead", reopen=task, body="again")
call(box.assign, sender="a:lead", move=other, to="a:qa")
if sys.argv[1] >= "0.8.0":
    call(box.assign, **mail, to="a:qa", after_resolved=task)
    call(box.assign, **mail, to="a:qa", after=[other], after_resolved=[])
print(json.dumps(receipts))
"""


def lines_of(release):
    return {name: line for since, lines in LINES.items() if since <= release for name, line in lines.items()}


def store(box, lines, **options):
    """Runs each line under its key. Returns the ids by name."""
    (box.folder / "notes.txt").write_text("one\ntwo\n")
    ids = {}
    for name, line in lines.items():
        ids[name] = box.ok(*line.format(**ids).split(), "--key", name, **options)["id"]
    return ids


@pytest.fixture(autouse=True)
def own_repository(box):
    """Paths are spelled from its root. Earlier releases would take for that the empty /tmp/.git which Codex leaves."""
    (box.folder / ".git").mkdir()
    (box.folder / ".git/HEAD").write_text("ref: refs/heads/main\n")


def stored(box):
    return box.sql("SELECT id FROM messages ORDER BY rowid")


@rule("mail 4")
@pytest.mark.parametrize("release", RELEASES)
def test_a_key_from_an_earlier_releases_command_line_still_stores_nothing(box, release):
    lines = lines_of(release)
    ids = store(box, lines, **released(box.folder, RELEASES[release]))
    before = stored(box)

    def retry(name, more=""):
        done = box.run(*f"{lines[name]} {more}".format(**ids).split(), "--key", name)
        result = json.loads(done.stdout or done.stderr)
        return result.get("code") or (result["id"], result.get("duplicate"))

    assert {name: retry(name) for name in lines} == {name: (ids[name], True) for name in lines}
    # Every change is tried once, on the oldest release that could store its line.
    changes = [change for change in CHANGES if change[0] in LINES[release]]
    assert {change: retry(*change) for change in changes} == dict.fromkeys(changes, "key_reused")
    assert stored(box) == before


@rule("mail 4")
@pytest.mark.parametrize("release", ["0.7.0", "0.8.0"])
def test_a_key_from_an_earlier_releases_library_still_stores_nothing(box, release):
    def receipts(options):
        return box.ok("-c", PROGRAM, release, program=[sys.executable], env=options["env"])

    first = receipts(released(box.folder, RELEASES[release]))
    before = stored(box)
    assert not any("duplicate" in receipt for receipt in first)
    assert [(each["id"], each["duplicate"]) for each in receipts(THIS_RELEASE)] == [
        (each["id"], True) for each in first
    ]
    assert stored(box) == before


@rule("mail 4")
def test_a_key_outlives_several_upgrades_in_a_row(box):
    lines = {name: LINES["0.6.0"][name] for name in ("plain", "terms", "reply")}
    found = []
    for release, commit in RELEASES.items():
        (box.folder / release).mkdir()
        found.append(store(box, lines, **released(box.folder / release, commit)))
    assert found == [store(box, lines)] * len(RELEASES)
    assert len(stored(box)) == len(lines)


@rule("mail 4")
def test_run_finds_the_task_that_an_earlier_releases_run_assigned(box):
    reports = box.folder / "reports.py"
    reports.write_text(
        "import json, subprocess, sys\n"
        "for item in json.load(sys.stdin)['mail']:\n"
        "    subprocess.run([sys.executable, '-m', 'agent_mail', 'report', item['task'], '--state=done'], check=True)\n"
    )

    def tasks_after(text, options):
        done = box.run("run", "a:dev", "--task", text, "--", sys.executable, reports, **options)
        assert done.returncode == 0, done
        return box.ok("tasks", "--all", **options)["total"]

    assert tasks_after("Add refunds\nand test them", released(box.folder, RELEASE_0_8)) == 1
    assert tasks_after("Add refunds\nand test them", THIS_RELEASE) == 1
    assert tasks_after("Add refunds\nand ship them", THIS_RELEASE) == 2
