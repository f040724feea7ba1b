"""Pages, as a real browser loads them."""
import os
from html.parser import HTMLParser
from pathlib import Path

from support.tools import need, run


class Page(HTMLParser):
    """A page's elements and text, as Chromium has them once it has loaded it."""

    def __init__(self, path):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(run(need("chromium"), "--headless", "--disable-gpu", "--no-first-run",
                      "--disable-background-networking", "--disable-component-update",
                      "--disable-sync", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND",
                      *(["--no-sandbox"] if os.geteuid() == 0 else []), "--user-data-dir=browser",
                      "--dump-dom", Path(path).resolve().as_uri()).stdout)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data
