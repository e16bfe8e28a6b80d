"""`view --web` for a test: its server, plain requests to it, and the page in a browser."""

import contextlib
import http.client
import json
import subprocess
import urllib.request
from urllib.parse import urlsplit

import pytest
from servers import free_port, listens
from support import needs, result_of, until

ME = "human:me"
HOUR = 3600


def serve(box, *flags, person=ME, **options):
    """A running `view --web`, with what it printed as `started` and its address as `url`."""
    process = box.start("view", "--web", "--as", person, *flags, **options)
    process.started = json.loads(process.stdout.readline() or process.stderr.read())
    process.url = process.started["url"]
    return process


def fetch(url, method="GET", path=None, body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        connection.request(method, path or parts.path, body, headers)
        answer = connection.getresponse()
        return answer.status, answer.headers, answer.read()
    finally:
        connection.close()


def post(url, route, **given):
    """The answer to one of the page's calls."""
    return json.loads(fetch(url + route, "POST", None, json.dumps(given), Origin=f"http://{urlsplit(url).netloc}")[2])


class Page:
    """Playwright's page, with the steps that a person takes on ours."""

    def __init__(self, page, url):
        self._page = page
        self.url = url
        self.verdict = page.locator(".verdict")
        self.rows = page.locator("main .row")
        self.dock = page.locator(".dock")
        self.text = page.get_by_label("Your text")

    def __getattr__(self, name):
        return getattr(self._page, name)

    def visit(self, address):
        self.goto(f"{self.url}#/{address}")

    def sees(self, text, within="main"):
        self.locator(within).get_by_text(text).first.wait_for()

    def open(self, subject):
        """Click its row, and wait for the thread."""
        self.rows.filter(has_text=subject).first.click()
        self.locator(".thread").get_by_text(subject).first.wait_for()

    def press(self, name):
        self.get_by_role("button", name=name, exact=True).click()

    def act(self, tab, button, text=""):
        self.get_by_role("tab", name=tab, exact=True).click()
        self.text.fill(text)
        self.press(button)

    def tab(self):
        return self.dock.locator("[aria-selected=true]").inner_text()

    def card(self, text):
        return self.locator(".message").filter(has_text=text)

    def shows_whole(self, locator):
        """Whether all of it is on the screen, with nothing over its ends."""
        return locator.evaluate("""element => {
            const { left, top, right, bottom } = element.getBoundingClientRect();
            const isThere = (y) => element.contains(document.elementFromPoint((left + right) / 2, y));
            const fits = ["Width", "Height"].every((side) => element[`scroll${side}`] <= element[`client${side}`] + 1);
            return fits && left >= 0 && right <= innerWidth && isThere(top + 2) && isThere(bottom - 2);
        }""")

    def look_away(self):
        """Take the pointer off the lists, which hold still under it."""
        self.mouse.move(600, 5)


@pytest.fixture
def server(box):
    return serve(box)


@pytest.fixture(scope="session")
def browser():
    """One for all tests, since its start takes longer than most of them."""
    chromium = needs("chromium")
    with pytest.importorskip("playwright.sync_api", reason="needs playwright").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, server):
    opened = browser.new_page(viewport={"width": 1280, "height": 700}, locale="en-US")
    opened.set_default_timeout(30_000)
    faults, requests = [], []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("request", lambda request: requests.append(request.url))
    opened.goto(server.url)
    ours = Page(opened, server.url)
    yield ours
    opened.close()
    assert (faults, [url for url in requests if not url.startswith((server.url, ours.url, "data:"))]) == ([], [])


def assign(box, subject, *flags, sender=ME, to="a:dev"):
    return box.ok("assign", "--from", sender, "--to", to, "--subject", subject, *flags)["id"]


def report(box, task, state, body="", agent="a:dev"):
    box.ok("report", agent, task, "--state", state, "--body", body)


def waiting(box, agent="a:dev"):
    """An agent that has read its mail, and waits for more."""
    while box.receive(agent)["mail"]:
        pass
    return box.armed(agent, "receive", agent, "--wait")


def heard(process):
    return " ".join(f"{item['subject']} {item['body']}" for item in result_of(process)["mail"])


def hook(box, event, agent="a:dev", **more):
    said = json.dumps({"hook_event_name": event, "session_id": agent, **more})
    box.ok("hook", "claude", "--deliver", input=said.encode(), env={"AGENT_MAIL_ID": agent})


def pass_time(box, seconds):
    """For the events and the agents' last signs of life too."""
    box.pass_time(seconds)
    shift = round(seconds * 1_000_000)
    box.sql("UPDATE events SET at = at - ?", shift)
    box.sql("UPDATE agents SET seen = seen - ? WHERE seen > 0", shift)


def subjects(page):
    return page.rows.locator(".subject").all_inner_texts()


def says(page, verdict):
    page.verdict.get_by_text(verdict, exact=True).wait_for()


def hold(page, route):
    """Keeps the page's calls of this route waiting, as a slow server would."""
    held = []
    page.route(f"**/{route}", lambda call: held.append(call))
    return held


def write(page, kind, **fields):
    page.visit(f"write?kind={kind}")
    for label, text in fields.items():
        page.get_by_label(label.replace("_", " "), exact=True).fill(text)


class Firefox:
    """Debian's Firefox, through geckodriver and the few WebDriver commands that the main path needs."""

    def __init__(self, home):
        binary, port = needs("firefox-esr"), free_port()
        self._driver = subprocess.Popen(
            [needs("geckodriver"), "--port", str(port), "--websocket-port", str(free_port())],
            env={"HOME": str(home), "PATH": "/usr/bin:/bin"},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        until(lambda: listens(port))
        self._url = f"http://127.0.0.1:{port}/session"
        self._options = {"binary": str(binary.resolve()), "args": ["-headless"]}

    def __enter__(self):
        try:
            wanted = {"moz:firefoxOptions": self._options, "timeouts": {"implicit": 30_000}}
            self._url += "/" + self.command("", capabilities={"alwaysMatch": wanted})["sessionId"]
        except BaseException:
            self._stop()
            raise
        return self

    def __exit__(self, *_):
        with contextlib.suppress(OSError):
            self.command("", method="DELETE")
        self._stop()

    def _stop(self):
        self._driver.terminate()
        self._driver.wait()

    def command(self, path, method="POST", **given):
        body = json.dumps(given).encode() if method == "POST" else None
        request = urllib.request.Request(self._url + path, body, {"Content-Type": "application/json"}, method=method)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=120) as answer:
            return json.load(answer)["value"]

    def find(self, xpath):
        (element,) = self.command("/element", using="xpath", value=xpath).values()
        return f"/element/{element}"

    def click(self, xpath):
        self.command(f"{self.find(xpath)}/click")

    def type(self, xpath, text):
        self.command(f"{self.find(xpath)}/value", text=text)
