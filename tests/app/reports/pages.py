"""Makes reports within the test's process, and reads them as a browser would."""

import json
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import app.endpoints  # noqa: F401
from app.answering import JSON
from app.caller import Caller
from app.reports.negotiation import Origin
from app.reports.serving import exhibited, page_of

AS_HTML = {"Accept": "text/html"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.html, self._tree = html, TreeBuilder()
        self.feed(html)
        self.root = self._tree.close()

    def handle_starttag(self, tag, attrs):
        self._tree.start(tag, dict(attrs))
        if tag == "meta":
            self._tree.end(tag)

    def handle_endtag(self, tag):
        assert self._tree.end(tag).tag == tag

    def handle_data(self, data):
        self._tree.data(data)

    def texts(self, path):
        return ["".join(each.itertext()) for each in self.root.findall(f".//{path}")]

    @property
    def conclusion(self):
        return " ".join(self.texts("*[@id='conclusion']//p"))

    @property
    def warnings(self):
        return " ".join(self.texts("*[@id='warnings']//li"))

    @property
    def plots(self):
        return set(self.texts("figure/h3"))

    @property
    def command(self):
        return self.texts("*[@id='reproduce']/pre")[0]

    def table(self, title):
        """By the first cell of each row, and then by column."""
        group = next(x for x in self.root.iter("div") if x.get("aria-label") == title)
        head, *rows = (["".join(cell.itertext()) for cell in row] for row in group.iter("tr"))
        return {row[0]: dict(zip(head, row, strict=True)) for row in rows}


def report(path, **request):
    """The page, and the JSON answer that it was made from."""
    path, body = f"/v1/{path}", json.dumps(request).encode()
    outcome = exhibited(Caller("me", ""), path, body, JSON)
    page = page_of(outcome, Origin("http://localhost", False), path, body, JSON)
    return Page(page.decode()), json.loads(outcome.answer)
