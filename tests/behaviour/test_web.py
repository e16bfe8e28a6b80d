"""The server of `view --web`, over plain HTTP."""

import json
import os
import shlex
import socket
import stat
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pytest
from browser import ME, fetch, post, serve
from support import ROOT, WINDOWS, column, kill, posix_only, rule, until


@pytest.fixture
def server(box):
    return serve(box)


@rule("dashboards 1")
def test_the_server_needs_the_secret_its_own_host_and_its_own_origin(box, server):
    url, parts = server.url, urlsplit(server.url)
    own, letter = {"Origin": f"http://{parts.netloc}"}, json.dumps({"to": ["a:dev"], "subject": "s"})
    status, headers, page = fetch(url)
    assert (parts.hostname, status, b"Needs you" in page) == ("127.0.0.1", 200, True)
    assert (
        "default-src 'none'" in headers["Content-Security-Policy"]
        and "unsafe" not in headers["Content-Security-Policy"]
    )
    assert [
        fetch(url, path=parts.path + name)[0] for name in ("page.js", "dom.js", "lists.js", "page.css", "../web.py")
    ] == [200] * 4 + [404]
    refusals = [
        fetch(url, path="/"),
        fetch(url, path="/wrong/"),
        fetch(url, Host="other.example"),
        fetch(url, "POST", "/wrong/send", letter, **own),
        fetch(url + "send", "POST", None, letter),
        fetch(url + "send", "POST", None, letter, Origin="http://other.example"),
        fetch(url + "send", "POST", None, letter, Origin="http://127.0.0.1:1"),
        fetch(url + "send", "POST", None, letter, Origin="null"),
    ]
    assert (column(refusals, 0), box.read()) == ([403] * 8, [])
    for bad in ("[", "[]", '{"to": 3, "subject": []}', json.dumps({"to": ["a:dev"], "subject": "x" * 1500})):
        assert fetch(url + "send", "POST", None, bad, **own)[0] == 400
    assert (fetch(url + "send", "POST", None, letter, **own)[0], column(box.read(), "sender")) == (
        200,
        ["human:me"],
    )
    assert box.fails("view", "--web", "--port", parts.port)["code"] == "port_unavailable"


@rule("dashboards 1")
def test_every_file_of_the_page_is_served_and_no_other(server):
    folder = ROOT / "src/agent_mail/person/page/files"
    files = [path for path in folder.rglob("*.*") if path.suffix != ".ts"]
    served = [fetch(server.url + path.relative_to(folder).as_posix())[2] for path in files]
    assert served == [path.read_bytes() for path in files]
    assert [fetch(server.url + name)[0] for name in ("missing.js", "views/", "views/../page.js")] == [404] * 3


@rule("dashboards 1")
@pytest.mark.parametrize("typed", ["mail.example", " Mail.Example:8443", "https://mail.example/inbox/"])
def test_a_proxy_is_let_in_by_its_name_alone(box, typed):
    url = serve(box, "--allow-host", typed).url

    def status(host, origin):
        return fetch(url + "pulse", "POST", None, "{}", Host=host, Origin=origin)[0]

    assert status("mail.example", "https://mail.example") == 200
    assert status(urlsplit(url).netloc, "https://mail.example") == 200
    assert status("mail.example", "https://other.example") == 403
    assert status("mail.example.org", "https://mail.example.org") == 403
    assert b"--allow-host" in fetch(url, Host="other.example")[2]


@rule("dashboards 1")
def test_the_pages_flags_are_refused_without_it_and_a_pattern_is_no_host(box):
    for flag in ("--keep-secret", "--new-secret"):
        assert "--web" in box.fails("view", flag, status=2)["error"]
    assert "--web" in box.fails("view", "--allow-host", "mail.example", status=2)["error"]
    assert box.fails("view", "--web", "--allow-host", "*")["code"] == "invalid_value"


@rule("dashboards 1")
def test_the_person_always_acts_and_only_through_the_operations_that_name_the_page(box, server):
    sent = post(server.url, "send", sender="a:lead", to=["a:dev"], subject="s")["result"]
    assert (sent["sender"], box.status()["unread"]) == (ME, 1)
    for route in ("cleanup", "backup", "receive", "read", "leave", "setup"):
        assert post(server.url, route, agent="a:dev")["error"] == "The page has no such action."
    post(server.url, "mark_read", agent="a:dev", ids=[sent["id"]])
    assert post(server.url, "tasks", operation="x")["code"] == "usage"
    assert box.status()["unread"] == 1


def restarted(box, server, *flags):
    kill(server)
    return serve(box, *flags)


@rule("dashboards 2")
def test_each_start_has_a_new_secret_on_the_same_port_and_stores_none(box, server):
    again = restarted(box, server)
    old, new = urlsplit(server.url), urlsplit(again.url)
    assert (new.port, fetch(again.url)[0], fetch(server.url)[0]) == (old.port, 200, 403)
    (file,) = (box.home / ".agent-mail" / "pages").iterdir()
    assert new.path.strip("/") not in file.read_text()
    assert restarted(box, again, "--keep-secret").url != again.url


@rule("dashboards 2")
def test_a_kept_address_stays_until_a_new_secret_is_asked_for(box):
    server = serve(box, "--keep-secret")
    again = restarted(box, server, "--keep-secret")
    assert again.started == {"url": server.url}
    (file,) = (box.home / ".agent-mail" / "pages").iterdir()
    assert WINDOWS or stat.S_IMODE(file.stat().st_mode) == 0o600
    renewed = restarted(box, again, "--keep-secret", "--new-secret")
    assert (fetch(server.url)[0], fetch(renewed.url)[0]) == (403, 200)
    last = restarted(box, renewed, "--keep-secret")
    assert last.url == renewed.url
    assert urlsplit(serve(box, "--keep-secret", "--project", "web").url).path != urlsplit(last.url).path
    plain = restarted(box, last)
    assert fetch(last.url)[0] == 403
    file.write_text('{"port": 1')
    assert fetch(restarted(box, plain).url)[0] == 200


@rule("dashboards 2")
@posix_only
def test_only_a_terminal_opens_the_browser_and_its_command_line_has_no_secret(box):
    browser, calls = box.folder / "browser", box.folder / "calls"
    browser.write_text(f'#!/bin/sh\necho "$@" >> {shlex.quote(str(calls))}\n')
    browser.chmod(0o700)
    env = {"BROWSER": str(browser), "TMPDIR": str(box.folder)}
    assert fetch(serve(box, env=env).url)[0] == 200
    screen, terminal = os.openpty()
    with open(screen) as printed, open(terminal, "w") as stdout:
        server = box.start("view", "--web", env=env, stdout=stdout)
        url = json.loads(printed.readline())["url"]
        (call,) = until(lambda: calls.exists() and calls.read_text().splitlines())
        file = Path(url2pathname(urlsplit(call).path))
        assert (url in file.read_text(), urlsplit(url).path in call) == (True, False)
        assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
        server.terminate()
        server.wait()
    assert not file.exists()


@rule("dashboards 2")
def test_a_run_whose_port_is_taken_says_so_and_leaves_the_address_for_the_next(box, server):
    kill(server)
    with socket.create_server(("127.0.0.1", urlsplit(server.url).port)):
        other = serve(box)
    assert column(other.started["notices"], "code") == ["address_not_kept"]
    assert (fetch(other.url)[0], urlsplit(other.url).path != urlsplit(server.url).path) == (200, True)
    assert urlsplit(restarted(box, other).url).port == urlsplit(server.url).port


@rule("dashboards 2")
def test_a_home_that_cannot_be_written_costs_only_the_lasting_address(box):
    (box.home / ".agent-mail").write_text("a file")
    server = serve(box)
    assert (column(server.started["notices"], "code"), fetch(server.url)[0]) == (["address_not_kept"], 200)
