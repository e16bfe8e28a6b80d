import os
import pickle
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from library import items, read, refused, send
from support import linux_only, rule, slow

from agent_mail import Mailbox, MailError
from agent_mail.mail.send import withdraw


@rule("calls 10")
@pytest.mark.parametrize(
    ("given", "code"),
    [
        ({"sender": "Bad"}, "invalid_identity"),
        ({"subject": "x" * 1001}, "too_large"),
        ({"body": "\x1b"}, "invalid_text"),
        ({"body": b"bytes"}, "invalid_value"),
        ({"subject": None}, "usage"),
        ({"to": []}, "usage"),
        ({"to": 3}, "invalid_value"),
        ({"blocks": "urgent"}, "invalid_value"),
        ({"blocs": "halted"}, "usage"),
        ({"note": "belongs to another operation"}, "usage"),
        ({"refs": "one"}, "invalid_value"),
    ],
)
def test_the_library_has_the_command_lines_limits_and_codes(mail, given, code):
    with refused(mail, code):
        send(mail, **given)


@rule("calls 10")
def test_a_note_is_limited_for_every_caller(mail):
    question = send(mail, blocks="none")["id"]
    with refused(mail, "too_large") as caught:
        mail.resolve("a:lead", question, note="x" * 1500)
    assert pickle.loads(pickle.dumps(caught.value)).document() == caught.value.document()


@rule("calls 10")
def test_it_works_in_threads_and_prints_and_installs_nothing(mail, capfd):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]

    def wait(agent):
        with Mailbox(mail.link.path) as own, own.receive(agent, timeout=20) as delivery:
            return delivery["mail"][0]["subject"]

    with ThreadPoolExecutor(4) as pool:
        waiting = [pool.submit(wait, f"a:n{n}") for n in range(4)]
        for n in range(4):
            send(mail, to=f"a:n{n}", subject=str(n))
        assert [each.result() for each in waiting] == ["0", "1", "2", "3"]
    assert capfd.readouterr() == ("", "")
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == handlers


@rule("calls 10")
@linux_only
@slow
def test_ten_thousand_calls_leak_no_descriptor(mail):
    send(mail)
    before = len(os.listdir("/proc/self/fd"))
    for round in range(2500):
        if round % 25 == 0:
            send(mail), mail.watch("a:dev", 0)
        items(mail), read(mail), mail.tasks()
        with pytest.raises(MailError):
            mail.brief("bad")
    assert len(os.listdir("/proc/self/fd")) == before


def test_a_limited_caller_can_neither_withdraw_nor_join_the_thread_of_another(mail):
    theirs = send(mail)["id"]
    mail.link.allowed = ["b:dev"]
    with refused(mail, "not_found"):
        mail.call(withdraw, agent="b:dev", id=theirs)
    with refused(mail, "not_found"):
        send(mail, "b:dev", reply_to=theirs)
    own = send(mail, "b:dev")["id"]
    assert mail.call(withdraw, agent="b:dev", id=own)


def test_each_call_of_a_batch_is_committed_and_the_file_alone_is_whole_afterwards(mail, tmp_path):
    log = f"{mail.link.path}-wal"
    with pytest.raises(KeyError), mail.batch():
        with mail.batch():
            send(mail)
        assert (os.path.exists(log), len(items(Mailbox(mail.link.path)))) == (True, 1)
        for _ in range(250):
            send(mail, to="a:qa")
        send(mail, to="a:qa")
        assert os.path.getsize(log) < 4 << 20
        raise KeyError
    assert not os.path.exists(log)
    shutil.copy(mail.link.path, tmp_path / "copy.db")
    assert Mailbox(tmp_path / "copy.db").status(agent="a:qa")[0]["unread"] == 251
