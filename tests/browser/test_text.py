"""Users' text stays text: in the page, in the report and in the shell."""

from playwright.sync_api import expect

from tests.browser.user import columns, drop, model, press, report, run_copied_curl, table, write

SPEED, DIST = "<b>速さ</b> $x$", 'it\'s "距離" &amp; `d`'
NAMES = ["<img src=x> $(touch a)", "直線 'b' \"c\" $y$ \\n"]
FILE = '-速さ\'s "$(touch b)" <i>.csv'


def test_names_show_as_typed_and_the_copied_curl_gives_the_same_answer(page, tmp_path):
    (tmp_path / FILE).write_text(table(SPEED, DIST), encoding="utf-8")
    drop(page, table(SPEED, DIST), FILE)
    expect(page.get_by_text(f"{FILE}: 50 rows")).to_be_visible()
    expect(columns(page)).to_have_text([f"{SPEED} integer", f"{DIST} integer"])
    page.get_by_text("How the file is read").click()
    page.get_by_label("Missing values").fill("n/a & 'none'\n#1")
    with page.expect_response("**/v1/datasets?*"):
        page.get_by_label("Missing values").blur()

    write(page, f"`{DIST.replace('`', '``')}` ~ 1")
    page.get_by_label("Formula of model 2").focus()
    columns(page).last.click()
    columns(page).first.click()
    for number, name in enumerate(NAMES, 1):
        model(page, number).get_by_text("Name, priors").click()
        model(page, number).get_by_label("Name", exact=True).fill(name)
    with page.expect_response("**/v1/jobs/*?forget=true") as job:
        press(page, "Compare")
    for name in NAMES:
        expect(report(page).get_by_role("rowheader", name=name, exact=True).first).to_be_visible()
        expect(report(page).locator("svg").get_by_text(name, exact=True).first).to_be_visible()
    assert run_copied_curl(page, tmp_path)[1] == job.value.json()["result"]
    assert [path.name for path in tmp_path.iterdir()] == [FILE]

    page.get_by_role("radio", name="Fit").check()
    page.get_by_label("Which model").select_option(index=1)
    press(page, "Fit")
    expect(report(page).get_by_role("rowheader", name=SPEED).first).to_be_visible()
    for name in (SPEED, DIST):
        expect(report(page).locator("svg").get_by_text(name, exact=True).first).to_be_visible()

    write(page, "`<i>y</i>` ~ 1")
    page.get_by_label("Which model").select_option(index=0)
    press(page, "Fit")
    expect(page.get_by_role("alert").locator("mark")).to_have_text("`<i>y</i>`")
    expect(page.locator("b, i, img")).to_have_count(0)


def test_no_script_runs_in_a_report(browser, server):
    page = browser.new_page()  # `visit` would take the browser's refusal for a fault
    page.goto(str(server.base_url))
    script = "<p id=conclusion>Shown</p><script>parent.document.title = 'Ran'</script>"
    page.route("**/v1/mle", lambda route: route.fulfill(body=script, content_type="text/html"))
    drop(page)
    write(page, "dist ~ speed")
    with page.expect_console_message(lambda message: "sandboxed" in message.text):
        press(page, "Fit")
    expect(report(page).get_by_text("Shown")).to_be_visible()
    assert page.title() == "Credence"
    page.goto("about:blank")
    page.close()
