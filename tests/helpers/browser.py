"""Real Chromium, driven over the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Optional

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--remote-debugging-pipe",
         "--no-sandbox"]  # the sandbox starts neither as root nor in most containers
KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27, "ArrowDown": 40}
CONTROL, SHIFT = 2, 8

# Until the addressed part is on the screen, and has been painted.
SETTLED = """new Promise(function wait(done) {
    const ready = () => document.querySelector('main[aria-busy=false], [role=alert]');
    requestAnimationFrame(() => requestAnimationFrame(() => ready() ? done() : wait(done)));
})"""


class Browser:
    """One tab. `errors` and `requests` have what the page logged and fetched."""

    def __init__(self, program: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        # Chromium reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *FLAGS,
             f"--user-data-dir={self.profile.name}"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": self.profile.name}, start_new_session=True)
        self.unread, self.last_id = b"", 0
        self.errors: list[Any] = []
        self.requests: list[str] = []
        self.loaded = False
        self.session: Optional[str] = None
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.send(f"{domain}.enable")
        self.send("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1280, 720)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: Any) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()
        self.profile.cleanup()

    def receive(self) -> dict[str, Any]:
        while b"\0" not in self.unread:
            more = self.process.stdout.read1(1 << 20)
            if not more:
                raise ConnectionError("Chromium has ended")
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.errors.append(details)
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        self.loaded |= method == "Page.loadEventFired"
        return message

    def transmit(self, message: dict[str, Any]) -> None:
        session = {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(json.dumps({**message, **session}).encode() + b"\0")
        self.process.stdin.flush()

    def send(self, method: str, **parameters: Any) -> dict[str, Any]:
        self.last_id += 1
        self.transmit({"id": self.last_id, "method": method, "params": parameters})
        while (reply := self.receive()).get("id") != self.last_id:
            continue
        assert "error" not in reply, reply
        return reply["result"]

    def value(self, expression: str) -> Any:
        result = self.send("Runtime.evaluate", expression=expression, awaitPromise=True,
                           returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def resize(self, width: int, height: int) -> None:
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme: str) -> None:
        self.send("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def download_to(self, directory: Path) -> None:
        self.send("Page.setDownloadBehavior", behavior="allow", downloadPath=str(directory))

    def load(self, url: str) -> None:
        self.loaded = False
        self.send("Page.navigate", url=url)
        while not self.loaded:
            self.receive()

    def open(self, path: str, part: str = "") -> None:
        self.visit(f"{Path(path).resolve().as_uri()}#{part}")

    def reload(self) -> None:
        """With nothing but the address, as from a link that was passed on."""
        self.visit(self.value("location.href"))

    def visit(self, url: str) -> None:
        self.load("about:blank")
        self.requests = []
        self.load(url)
        assert self.errors == [], "a page whose scripts fail would never settle"
        self.value(SETTLED)

    def go(self, part: str) -> None:
        self.value(f"""new Promise((changed) => {{
            const old = location.hash;
            addEventListener('hashchange', changed, {{once: true}});
            location.hash = {json.dumps(part)};
            if (location.hash === old)
                changed();
        }}).then(() => {SETTLED})""")

    def each(self, selector: str, expression: str = "e.innerText") -> list[Any]:
        return self.value(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})")

    def text(self, selector: str = "main") -> str:
        return "\n".join(self.each(selector))

    def box(self, selector: str, text: str = "") -> dict[str, float]:
        """Of the first such element that has the text."""
        return self.value(f"""{{
            const e = [...document.querySelectorAll({json.dumps(selector)})].find(
                (other) => other.textContent.includes({json.dumps(text)}));
            e.scrollIntoView({{block: 'nearest', inline: 'nearest'}});
            e.getBoundingClientRect().toJSON(); }}""")

    def mouse(self, kind: str, x: float, y: float, **more: Any) -> None:
        self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, **more)
        self.value(SETTLED)

    def drag(self, x: float, y: float, to_x: float, modifiers: int = 0) -> None:
        for kind, at in ("Pressed", x), ("Moved", to_x), ("Released", to_x):
            self.mouse(kind, at, y, button="left", clickCount=1, modifiers=modifiers)

    def click(self, selector: str, text: str = "") -> None:
        box = self.box(selector, text)
        x = box["x"] + box["width"] / 2
        self.drag(x, box["y"] + box["height"] / 2, x)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            for kind in "keyDown", "keyUp":
                self.send("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))
        self.value(SETTLED)

    def type(self, text: str) -> None:
        self.send("Input.insertText", text=text)
        self.value(SETTLED)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])
