"""Headless Chromium, driven through chromedriver's WebDriver API on loopback."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection

ENTER = "\ue007"

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1280,900"
)


def programs():
    """Chromium and its driver, or None if either is not on PATH."""
    found = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
    return found if all(found) else None


class Browser:
    def __init__(self, port, options):
        self.port, self.session = port, "/session"
        logs = {"browser": "ALL", "performance": "ALL"}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": logs, "timeouts": {"implicit": 10_000}}
        self.session += "/" + self.call("", {"capabilities": {"alwaysMatch": wanted}})["sessionId"]

    def call(self, path, body=None, method="POST"):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, self.session + path, json.dumps(body or {}) if method == "POST" else None)
            response = connection.getresponse()
            value = json.load(response)["value"]
        finally:
            connection.close()
        assert response.status == 200, value["message"]
        return value

    def open(self, url):
        """Start afresh, with empty logs."""
        self.call("/url", {"url": "about:blank"})
        self.requests()
        self.complaints()
        self.call("/url", {"url": url})

    def back(self):
        """Press Back within a page, and wait until the page has heard of it."""
        script = "addEventListener('hashchange', () => arguments[0](), {once: true}); history.back()"
        self.call("/execute/async", {"script": script, "args": []})

    def run(self, script, *arguments):
        return self.call("/execute/sync", {"script": script, "args": arguments})

    def texts(self, selector):
        return self.run("return [...document.querySelectorAll(arguments[0])].map(node => node.textContent)", selector)

    def find(self, selector):
        """It waits for the element to appear."""
        return "/element/" + next(iter(self.call("/element", {"using": "css selector", "value": selector}).values()))

    def click(self, selector):
        self.call(f"{self.find(selector)}/click")

    def type(self, selector, text):
        self.call(f"{self.find(selector)}/value", {"text": text})

    def requests(self):
        events = (json.loads(each["message"])["message"] for each in self.call("/se/log", {"type": "performance"}))
        return [each["params"]["request"]["url"] for each in events if each["method"] == "Network.requestWillBeSent"]

    def complaints(self):
        """The console: script errors, and whatever the content security policy refused."""
        return [each["message"] for each in self.call("/se/log", {"type": "browser"})]


@contextmanager
def chromium(profile):
    binary, driver = programs()
    flags = [*_FLAGS.split(), f"--user-data-dir={profile}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stdout if (found := re.search(r"on port (\d+)\.", line)))
            browser = Browser(port, {"binary": binary, "args": flags})
            try:
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            server.terminate()
