import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from app.main import create_app
from app.settings import Settings
from tests.browser.user import KEY, eventually

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
expect.set_options(timeout=60_000)


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        (pytest.fail if "CI" in os.environ else pytest.skip)("Needs chromium on the PATH.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def server(browser, serve, tmp_path_factory):
    """A client of a server with no key, and with a node for jobs."""
    settings = Settings(workers=1, job_workers=1, data_dir=tmp_path_factory.mktemp("page"))
    with serve(create_app(settings)) as client:
        eventually(lambda: client.get("/ready").json()["nodes"])
        yield client


@pytest.fixture(scope="package")
def guarded(browser, serve, tmp_path_factory):
    """A client of a server that wants a key and runs no jobs, behind a proxy's prefix."""
    app = create_app(Settings(workers=1, api_keys=KEY, data_dir=tmp_path_factory.mktemp("key")))

    async def proxy(scope, receive, send):
        if scope["type"] == "http":
            scope["path"] = scope["path"].partition("/stats")[2] or "/nowhere"
        await app(scope, receive, send)

    with serve(proxy) as client:
        client.base_url = client.base_url.join("/stats/")
        client.headers["X-API-Key"] = KEY
        yield client


@pytest.fixture
def visit(browser):
    """Opens the page. No test may see a script fail, break the policy or call another address."""
    contexts, faults = [], []

    def visit(url, **options):
        url = str(url)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
        context.set_default_timeout(60_000)
        contexts.append(context)
        page = context.new_page()

        def on_request(request):
            if not request.url.removeprefix("blob:").startswith(url):
                faults.append(request.url)

        def on_message(message):
            # Chromium logs every answer of 400 or more, which the page itself shows.
            if message.type == "error" and "Failed to load resource" not in message.text:
                faults.append(message.text)

        context.on("request", on_request)
        page.on("console", on_message)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        for page in context.pages:
            page.goto("about:blank")  # as a user leaves, with the time to tidy up
        context.close()
    assert not faults


@pytest.fixture
def page(visit, server):
    return visit(server.base_url)
