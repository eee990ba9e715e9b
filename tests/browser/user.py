"""What a user of the page does, in the words that they see."""

import json
import os
import subprocess
import time

from playwright.sync_api import expect

from app.examples import CARS

KEY = "a-key-for-the-page-tests"


def table(speed="speed", dist="dist"):
    header = ",".join('"' + name.replace('"', '""') + '"' for name in (speed, dist))
    return "\n".join([header, *(f"{s},{d}" for s, d in zip(*CARS.values(), strict=True))]) + "\n"


def drop(page, content=None, name="cars.csv"):
    transfer = page.evaluate_handle(
        """([content, name]) => {
            const transfer = new DataTransfer();
            transfer.items.add(new File([content], name));
            return transfer;
        }""",
        [content or table(), name],
    )
    page.get_by_text("Choose a file, or drop").dispatch_event("drop", {"dataTransfer": transfer})


def model(page, number):
    return page.get_by_role("group", name=f"Model {number}", exact=True)


def write(page, *formulas):
    for number, formula in enumerate(formulas, 1):
        page.get_by_label(f"Formula of model {number}").fill(formula)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def columns(page):
    return page.get_by_role("toolbar", name="Columns").get_by_role("button")


def report(page):
    """Waits for the run to end."""
    expect(page.locator("#status:text('is ready'), #form .problem")).to_be_visible()
    assert page.locator("#form .problem").all_inner_texts() == []
    return page.frame_locator("#report")


def run_copied_curl(page, folder, **variables):
    """The commands on the clipboard, and the last answer that they print."""
    page.get_by_text("The same with curl").click()
    press(page, "Copy")
    expect(page.get_by_text("Copied.")).to_be_visible()
    commands = page.evaluate("navigator.clipboard.readText()")
    environment = {"PATH": os.environ["PATH"], **variables}
    done = subprocess.run(
        ["sh", "-c", commands], cwd=folder, env=environment, capture_output=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, b"")
    return commands, json.loads(done.stdout)


def stored(server, kind):
    return server.get(f"v1/{kind}").json()[kind]


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline, "It never came to hold."
        time.sleep(0.02)
