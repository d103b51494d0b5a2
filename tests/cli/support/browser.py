"""Drives headless Chromium through its DevTools protocol, and Firefox through WebDriver BiDi."""
import base64
import contextlib
import json
import os
import re
import select
import subprocess

import websocket

PAPERS = {"A4": (8.27, 11.69), "Letter": (8.5, 11)}  # inches


class Browser:
    """What both protocols share: numbered calls, whose answers come among events."""

    def __init__(self):
        self.calls, self.events, self.session = 0, [], {}

    def _receive(self):
        message = json.loads(self._read())
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        self._write(json.dumps({"id": self.calls, "method": method, "params": params, **self.session}))
        while (message := self._receive()).get("id") != self.calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, path, width=1200, height=900, theme="light"):
        """`theme` is chosen with the page's button, where the page starts with the other."""
        self.resize(width, height)
        self.events.clear()
        self._navigate(path.as_uri())
        self.assert_clean()
        if theme and self.value("document.documentElement.dataset.theme") != theme:
            self.value("document.getElementById('theme').click()")

    def value(self, expression):
        return json.loads(self._evaluate(f"JSON.stringify(({expression}) ?? null)"))

    def each(self, selector, expression="node.textContent"):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {expression})")

    def click(self, selector, text=""):
        """Clicks, with the mouse, the first such element that has the text."""
        box = self.value(f"""(() => {{
            const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(node => node.textContent.includes({json.dumps(text)}));
            node.scrollIntoView({{block: "center"}});
            return node.getClientRects()[0];
        }})()""")
        self._click_at(int(box["x"] + box["width"] / 2), int(box["y"] + box["height"] / 2))

    def print(self, path, paper):
        path.write_bytes(base64.b64decode(self._print(*PAPERS[paper])["data"]))

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._screenshot()["data"]))


class Chromium(Browser):
    KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27, "Backspace": 8, "ArrowLeft": 37, "ArrowUp": 38,
                 "ArrowRight": 39, "ArrowDown": 40}

    def __init__(self, process):
        super().__init__()
        self.process, self.unread = process, b""
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def _read(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        line, self.unread = self.unread.split(b"\0", 1)
        return line

    def _write(self, request):
        self.process.stdin.write(request.encode() + b"\0")
        self.process.stdin.flush()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def emulate(self, media="", system_theme="light"):
        self.call("Emulation.setEmulatedMedia", media=media, features=[{"name": "prefers-color-scheme", "value": system_theme}])

    def _navigate(self, url):
        self.call("Page.navigate", url=url)
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def assert_clean(self):
        """No exception, no breach of the page's policy, no dialog, and no request but for the page."""
        for method in "Runtime.exceptionThrown", "Log.entryAdded", "Page.javascriptDialogOpening":
            assert not self.seen(method), self.seen(method)
        assert len(self.seen("Network.requestWillBeSent")) == 1

    def _evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"]["value"]

    def _click_at(self, x, y):
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=y)

    def press(self, *keys):
        for key in keys:
            text = {"text": key} if len(key) == 1 else {"text": "\r"} if key == "Enter" else {}
            code = self.KEY_CODES.get(key, 0)
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, **text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def _print(self, width, height):
        return self.call("Page.printToPDF", paperWidth=width, paperHeight=height)

    def _screenshot(self):
        return self.call("Page.captureScreenshot")


class Firefox(Browser):
    KEYS = {"Enter": "\ue006", "Tab": "\ue004", "Escape": "\ue00c", "Backspace": "\ue003", "ArrowLeft": "\ue012",
            "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015"}

    def __init__(self, connection):
        super().__init__()
        self._read, self._write = connection.recv, connection.send
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("session.subscribe", contexts=[self.tab],
                  events=["log.entryAdded", "browsingContext.userPromptOpened", "network.beforeRequestSent"])

    def resize(self, width, height):
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": width, "height": height})

    def _navigate(self, url):
        self.call("browsingContext.navigate", context=self.tab, url=url, wait="complete")

    def assert_clean(self):
        """No exception, no dialog, and no request but for the page."""
        for method in "log.entryAdded", "browsingContext.userPromptOpened":
            assert not self.seen(method), self.seen(method)
        urls = [sent["request"]["url"] for sent in self.seen("network.beforeRequestSent")]
        assert all(url.startswith("file:") for url in urls), urls

    def _evaluate(self, expression):
        answer = self.call("script.evaluate", expression=expression, target={"context": self.tab}, awaitPromise=False)
        assert answer["type"] == "success", answer
        return answer["result"]["value"]

    def _perform(self, device, actions):
        self.call("input.performActions", context=self.tab, actions=[{"type": device, "id": device, "actions": actions}])

    def _click_at(self, x, y):
        self._perform("pointer", [{"type": "pointerMove", "x": x, "y": y}, {"type": "pointerDown", "button": 0},
                                  {"type": "pointerUp", "button": 0}])

    def press(self, *keys):
        self._perform("key", [{"type": kind, "value": self.KEYS.get(key, key)} for key in keys for kind in ("keyDown", "keyUp")])

    def _print(self, width, height):
        return self.call("browsingContext.print", context=self.tab, page={"width": 2.54 * width, "height": 2.54 * height},
                         shrinkToFit=False)

    def _screenshot(self):
        return self.call("browsingContext.captureScreenshot", context=self.tab)


@contextlib.contextmanager
def chromium(profile):
    options = ["--headless", "--remote-debugging-pipe", f"--user-data-dir={profile}", "--disable-gpu",
               "--disable-dev-shm-usage", "--no-first-run", "--disable-background-networking",
               "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
               *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    # It reads descriptor 3 and writes descriptor 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Chromium(process)
        finally:
            process.terminate()


@contextlib.contextmanager
def firefox(profile):
    """It listens on a port of the loopback address that it picks itself, and can look up no host."""
    settings = {"network.dns.disabled": True, "network.proxy.type": 0, "network.trr.mode": 5,
                "dom.ipc.processPrelaunch.enabled": False, "browser.newtabpage.enabled": False}
    (profile / "user.js").write_text("".join(f'user_pref("{name}", {json.dumps(value)});\n' for name, value in settings.items()))
    command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0", "about:blank"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                          env={"PATH": os.environ["PATH"], "HOME": str(profile)}) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://127\.0\.0\.1:\d+", line)))
            process.stderr.close()  # or it would stop once the pipe is full
            with contextlib.closing(websocket.create_connection(f"{address}/session", timeout=120, suppress_origin=True,
                                                                http_no_proxy=["127.0.0.1"])) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()
