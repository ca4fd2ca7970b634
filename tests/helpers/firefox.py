"""Firefox in the place of Chromium, driven over WebDriver BiDi on its WebSocket."""

import base64
import json
import os
import socket
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import pytest

from browser import CONTROL, SETTLED, SHIFT, Browser

KEYS = {"Enter": "\ue006", "Tab": "\ue004", "Escape": "\ue00c", "ArrowLeft": "\ue012",
        "ArrowUp": "\ue013", "ArrowRight": "\ue014", "ArrowDown": "\ue015", "Home": "\ue011",
        "End": "\ue010", "PageUp": "\ue00e", "PageDown": "\ue00f",
        CONTROL: "\ue009", SHIFT: "\ue008"}
MASK = 0x5A
LISTENING = b"WebDriver BiDi listening on ws://127.0.0.1:"
# It looks up no name, and so reaches none of its maker's services.
PREFERENCES = 'user_pref("network.dns.disabled", true); user_pref("network.proxy.type", 0);'


class Firefox(Browser):
    def __init__(self, program: str) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        Path(self.profile.name, "user.js").write_text(PREFERENCES)
        self.process = subprocess.Popen(
            [program, "--headless", "--profile", self.profile.name, "--remote-debugging-port=0"],
            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE,
            env={**os.environ, "HOME": self.profile.name}, start_new_session=True)
        port = int(next(line for line in self.process.stderr if LISTENING in line).split(b":")[-1])
        self.stream = socket.create_connection(("127.0.0.1", port)).makefile("rwb")
        self.stream.write(b"GET /session HTTP/1.1\r\nHost: 127.0.0.1:%d\r\nUpgrade: websocket\r\n"
                          b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                          b"Sec-WebSocket-Key: %s\r\n\r\n" % (port, base64.b64encode(bytes(16))))
        self.stream.flush()
        while self.stream.readline().strip():
            continue
        self.last_id, self.errors, self.requests = 0, [], []
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("session.subscribe", events=["log.entryAdded", "network.beforeRequestSent"],
                  contexts=[self.context])
        self.resize(1280, 720)

    def receive(self) -> dict[str, Any]:
        size = self.stream.read(2)[1]
        if size >= 126:
            size = int.from_bytes(self.stream.read(2 if size == 126 else 8), "big")
        message = json.loads(self.stream.read(size))
        if message.get("method") == "log.entryAdded":
            self.errors.append(message["params"])
        elif message.get("method") == "network.beforeRequestSent":
            self.requests.append(message["params"]["request"]["url"])
        return message

    def transmit(self, message: dict[str, Any]) -> None:
        """As one frame of text, masked as a client must."""
        text = json.dumps(message).encode().ljust(126)
        self.stream.write(struct.pack("!BBH4B", 0x81, 0x80 | 126, len(text), *[MASK] * 4) +
                          bytes(byte ^ MASK for byte in text))
        self.stream.flush()

    def value(self, expression: str) -> Any:
        target = {"context": self.context}
        result = self.send("script.evaluate", expression=expression, awaitPromise=True,
                           target=target, resultOwnership="root")
        assert result["type"] == "success", result
        if "handle" not in result["result"]:
            return result["result"].get("value")
        return json.loads(self.send(
            "script.callFunction", functionDeclaration="JSON.stringify", awaitPromise=False,
            arguments=[{"handle": result["result"]["handle"]}], target=target)["result"]["value"])

    def resize(self, width: int, height: int) -> None:
        self.send("browsingContext.setViewport", context=self.context,
                  viewport={"width": width, "height": height})

    def prefer(self, scheme: str) -> None:
        if scheme != "light":
            pytest.skip("Firefox cannot be told which colours the system prefers")

    def download_to(self, directory: Path) -> None:
        self.send("browser.setDownloadBehavior",
                  downloadBehavior={"type": "allowed", "destinationFolder": str(directory)})

    def load(self, url: str) -> None:
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def act(self, kind: str, *actions: dict[str, Any]) -> None:
        self.send("input.performActions", context=self.context,
                  actions=[{"type": kind, "id": kind, "actions": actions}])

    def mouse(self, kind: str, x: float, y: float, modifiers: int = 0, **more: Any) -> None:
        place = {"x": round(x), "y": round(y)}
        if modifiers:
            self.act("key", {"type": "keyDown", "value": KEYS[modifiers]})
        if kind == "Wheel":
            self.act("wheel", {"type": "scroll", **place, **more})
        elif kind == "Released":
            self.act("pointer", {"type": "pointerUp", "button": 0})
        else:
            self.act("pointer", {"type": "pointerMove", **place},
                     *[{"type": "pointerDown", "button": 0}] * (kind == "Pressed"))
        if modifiers:
            self.act("key", {"type": "keyUp", "value": KEYS[modifiers]})
        self.value(SETTLED)

    def press(self, *keys: str) -> None:
        self.act("key", *({"type": kind, "value": KEYS.get(key, key)}
                          for key in keys for kind in ("keyDown", "keyUp")))
        self.value(SETTLED)

    def type(self, text: str) -> None:
        self.value(f"document.execCommand('insertText', false, {json.dumps(text)}); {SETTLED}")

    def screenshot(self) -> bytes:
        return base64.b64decode(
            self.send("browsingContext.captureScreenshot", context=self.context)["data"])
