"""Keys, proxies, jobs, and what is left on the server."""

import pytest
from playwright.sync_api import expect

from tests.browser.user import (
    KEY,
    columns,
    drop,
    eventually,
    press,
    report,
    run_copied_curl,
    stored,
    table,
    write,
)


def give_key(page, key):
    expect(page.get_by_label("API key", exact=True)).to_be_focused()
    page.keyboard.type(key)
    page.keyboard.press("Enter")


def test_a_key_behind_a_prefix_with_no_job_workers(visit, guarded, tmp_path):
    page, urls = visit(guarded.base_url), []
    page.on("request", lambda request: urls.append(request.url))
    press(page, "Not now")
    write(page, "dist ~ 1", "dist ~ speed")
    drop(page)
    give_key(page, "not-the-key")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("does not know")
    give_key(page, f" {KEY} ")
    expect(columns(page)).to_have_count(2)  # the upload that was refused goes on
    expect(page.get_by_label("Family").first).to_contain_text("poisson")
    press(page, "Compare")
    expect(report(page).locator("#conclusion")).to_contain_text("dist ~ speed")

    (tmp_path / "cars.csv").write_text(table())
    commands, answer = run_copied_curl(page, tmp_path, CREDENCE_API_KEY=KEY)
    assert answer["verdict"]["prediction"]["model"] == "dist ~ speed"
    shown = [commands, page.url, page.content(), page.frames[1].content(), *urls]
    assert not any(KEY in text for text in shown)
    assert page.context.storage_state() == {"cookies": [], "origins": []}
    page.goto("about:blank")
    eventually(lambda: not stored(guarded, "datasets"))


@pytest.mark.parametrize("with_jobs", [True, False])
def test_long_work_is_cancelled_and_frees_its_worker(visit, server, guarded, with_jobs):
    page = visit((server if with_jobs else guarded).base_url)
    if not with_jobs:
        give_key(page, KEY)
    drop(page)
    write(page, "dist ~ speed")
    page.get_by_role("radio", name="Evaluate").check()
    page.get_by_text("Settings").click()
    page.get_by_label("Precision").fill("1e-9")
    page.get_by_label("Most seconds").fill("200")
    with page.expect_request("**/v1/evaluate"):
        press(page, "Evaluate")
    expect(page.get_by_role("progressbar")).to_be_visible()
    if with_jobs:
        expect(page.locator("progress[value]")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    expect(page.get_by_role("button", name="Evaluate")).to_be_focused()

    page.get_by_label("Precision").clear()
    press(page, "Evaluate")  # on the only worker
    expect(report(page).locator("#conclusion")).to_be_visible()
    eventually(lambda: not stored(server, "jobs"))


def test_a_file_is_on_the_server_only_while_the_page_needs_it(page, server):
    def rows():
        return [dataset["rows"] for dataset in stored(server, "datasets")]

    drop(page, "x,y\n1,2\n3,4\n")
    drop(page)
    expect(page.get_by_text("50 rows")).to_be_visible()
    eventually(lambda: rows() == [50])

    write(page, "dist ~ speed")
    server.delete(f"v1/datasets/{stored(server, 'datasets')[0]['id']}")  # as an expiry would
    press(page, "Fit")
    expect(report(page).locator("#conclusion")).to_be_visible()
    assert rows() == [50]

    page.evaluate("""() => {
        Object.defineProperty(document, "hidden", { value: true });
        document.dispatchEvent(new Event("visibilitychange"));
    }""")
    eventually(lambda: not rows())

    page.get_by_role("radio", name="Evaluate").check()
    page.get_by_text("Settings").click()
    page.get_by_label("Precision").fill("1e-9")
    with page.expect_request("**/v1/jobs/*"):
        press(page, "Evaluate")
    assert rows() == [50]
    page.goto("about:blank")
    eventually(lambda: not rows() and not stored(server, "jobs"))


def test_a_job_whose_node_has_gone_is_sent_as_a_plain_request(visit, guarded):
    page = visit(guarded.base_url)
    page.route("**/ready", lambda route: route.fulfill(json={"nodes": 1}), times=1)
    give_key(page, KEY)
    drop(page)
    write(page, "dist ~ 1", "dist ~ speed")
    with page.expect_request("**/v1/jobs/*"):
        press(page, "Compare")
    expect(report(page).locator("#conclusion")).to_be_visible()
    eventually(lambda: not stored(guarded, "jobs"))


def test_a_job_is_waited_for_through_a_failing_proxy(page):
    page.route("**/v1/jobs/*", lambda route: route.fulfill(status=502, body="Away"), times=2)
    drop(page)
    write(page, "dist ~ 1", "dist ~ speed")
    press(page, "Compare")
    expect(report(page).locator("#conclusion")).to_be_visible()
