"""Real Chromium, driven through the DevTools protocol on a pair of pipes."""
import base64
import json
import os
import subprocess
import tempfile
from pathlib import Path

from support.tools import need

FLAGS = ["--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-quic",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
KEY_CODES = {"Enter": 13, "Escape": 27, "Tab": 9, "ArrowDown": 40}

# Resolves once the condition holds. It is tried again whenever the page changes.
UNTIL = """new Promise(resolve => {
  const check = () => (%s) && resolve(true);
  new MutationObserver(check).observe(document, {subtree: true, childList: true, attributes: true});
  check();
})"""
NEXT_FRAME = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


class Browser:
    """One tab. It notes every request, and whatever the page or the browser logs."""

    def __init__(self):
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", need("chromium"),
             *FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else []),
             f"--user-data-dir={self.profile.name}", "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
        self.unread, self.last_id, self.session = b"", 0, {}
        self.requests, self.complaints, self.loads = [], [], 0
        self.is_loading = False
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate()
        self.value(NEXT_FRAME)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()  # Chromium ends when its pipe does.
        self.process.wait()
        self.process.stdout.close()
        self.profile.cleanup()

    def receive(self):
        while b"\0" not in self.unread:
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.complaints.append(details)
        elif event == "Page.frameNavigated":
            self.is_loading = True
        # A page also "stops loading" when a script changes its URL.
        elif event == "Page.frameStoppedLoading" and self.is_loading:
            self.is_loading = False
            self.loads += 1
        return message

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def emulate(self, width=1400, height=900, scheme="light", scripts=True):
        self.scripts = scripts
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)

    def value(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def until(self, condition):
        self.value(UNTIL % condition)

    def load_by(self, action):
        """Does what leads to another page, and waits until that page is drawn and works."""
        before = self.loads
        action()
        while self.loads == before:
            self.receive()
        if self.scripts:
            self.until("document.documentElement.matches('.ready, :not(.scripted)')")
            self.value(NEXT_FRAME)

    def open_blank(self):
        self.load_by(lambda: self.call("Page.navigate", url="about:blank"))

    def open(self, path, suffix=""):
        """`suffix` is a query, an anchor or both. The page loads anew even if it is the same."""
        url = Path(path).resolve().as_uri() + suffix
        if "#" in suffix:
            self.open_blank()
        self.load_by(lambda: self.call("Page.navigate", url=url))

    def go_back(self):
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.load_by(lambda: self.call("Page.navigateToHistoryEntry", entryId=entry["id"]))

    def each(self, selector, expression):
        """The value of an expression of `e` for each element that matches."""
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          f".map(e => {expression})")

    def texts(self, selector):
        """The text of each match that is not hidden."""
        texts = self.each(selector, "e.checkVisibility() ? e.textContent.trim() : null")
        return [text for text in texts if text is not None]

    def click(self, selector, text=""):
        """Clicks with the mouse on the first match that has `text`, which nothing may cover."""
        x, y = self.value(f"""(async () => {{
          const e = [...document.querySelectorAll({json.dumps(selector)})]
            .find(e => e.textContent.includes({json.dumps(text)}));
          e.scrollIntoView({{block: "center"}});
          {f"await {NEXT_FRAME};" if self.scripts else ""}
          const box = e.getBoundingClientRect();
          const point = [box.x + box.width / 2, box.y + box.height / 2];
          if (!e.contains(document.elementFromPoint(...point))) throw Error("it is covered");
          return point;
        }})()""")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def follow(self, selector, text=""):
        self.load_by(lambda: self.click(selector, text))

    def press(self, *keys):
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))

    def screenshot(self, path):
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
