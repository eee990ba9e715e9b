"""The ways from a file to a report."""

import html
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from app.datasets.reading import ReadOptions
from app.examples import CARS
from app.modelling import ModelSchema
from tests.browser.user import columns, drop, model, press, report, run_copied_curl, table, write

SLOPE = np.polyfit(CARS["speed"], CARS["dist"], 1)[0]


def test_from_a_dropped_file_to_a_saved_verdict(page):
    drop(page, "Braking trials\n\n" + table())
    expect(page.get_by_text("cars.csv: 50 rows, 2 columns")).to_be_visible()
    expect(columns(page)).to_have_text(["speed integer", "dist integer"])
    expect(page.get_by_role("listitem")).to_contain_text(["Braking trials"])
    write(page, "dist ~ 1", "dist ~ speed")
    press(page, "Compare")
    headline = report(page).locator("#conclusion .headline").first
    expect(headline).to_contain_text("dist ~ speed")
    expect(headline).to_be_in_viewport()
    expect(report(page).locator("svg").first).to_be_visible()
    # Its own styles hold, which the page's policy would forbid.
    expect(headline).to_have_css("font-weight", "600")

    with page.expect_download() as download:
        press(page, "Save the report")
    assert download.value.suggested_filename == "cars-compare.html"
    assert headline.text_content() in html.unescape(download.value.path().read_text("utf-8"))

    outdated = page.get_by_text("The form has changed")
    write(page, "dist ~ 0 + speed")
    expect(outdated).to_be_visible()
    write(page, "dist ~ 1")
    expect(outdated).to_be_hidden()


def test_by_keyboard_alone(page, tmp_path):
    def tab_to(target, key="Tab"):
        for _ in range(40):
            page.keyboard.press(key)
            if target.evaluate("element => element === document.activeElement"):
                return expect(target).to_be_in_viewport()
        pytest.fail(f"{key} does not reach {target}.")

    (file := tmp_path / "cars.csv").write_text(table("speed (mph)"))
    with page.expect_file_chooser() as chooser:
        tab_to(page.get_by_label("Choose a file"))
        page.keyboard.press("Space")
    chooser.value.set_files(file)
    expect(columns(page)).to_have_count(2)
    tab_to(columns(page).first)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    tab_to(columns(page).last, "Shift+Tab")
    page.keyboard.press("Home")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Formula of model 1")).to_have_value("dist ~ `speed (mph)`")
    page.keyboard.press("Enter")
    expect(report(page).get_by_role("row", name="speed (mph)").first).to_contain_text(
        f"{SLOPE:.2f}"
    )
    expect(page.get_by_role("heading", name="Report", exact=True)).to_be_focused()
    page.keyboard.press("Tab")
    expect(page.get_by_role("button", name="Save the report")).to_be_focused()


def test_an_example_on_a_phone(visit, server, tmp_path):
    page = visit(server.base_url, viewport={"width": 320, "height": 640}, is_mobile=True)
    write(page, "my ~ own")
    page.get_by_role("group", name="try an example").get_by_role("button").first.click()
    expect(report(page).locator("#conclusion .headline").first).to_be_in_viewport(ratio=1)
    expect(page.locator("#credit")).to_contain_text("Upworthy")
    assert run_copied_curl(page, tmp_path)[1]["verdict"]["prediction"]["model"] == "a rate each"

    press(page, "Bring back 1 model")
    expect(page.get_by_label("Formula of model 3")).to_have_value("my ~ own")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 320
    assert not re.search(
        r"^ *- (textbox|combobox|button|checkbox|radio)\b(?! \")",
        page.locator("main").aria_snapshot(),
        re.MULTILINE,
    ), "A control has no name."


def test_each_example_fills_the_form_with_its_request(page, server):
    page.route("**/v1/compare", lambda route: route.abort())  # others test their answers
    for example in server.get("/page/examples.json").json():
        with page.expect_request(f"**{example['path']}") as sent:
            press(page, example["title"])
        body, wanted = sent.value.post_data_json, example["request"]
        del body["dataset"]
        assert sorted(body.pop("criteria", [])) == sorted(wanted.pop("criteria", []))
        assert body == wanted


def test_a_likelihood_with_priors_is_evaluated(page):
    drop(page)
    write(page, "dist ~ 1")
    second = model(page, 2)
    second.get_by_label("Written as").select_option("Likelihood")
    second.get_by_label("Likelihood of").fill("dist ~ normal(a * speed^power, sigma)")
    for row, name in enumerate(["a", "power"], 1):
        second.get_by_label(f"Priors: parameter {row}").fill(name)
        second.get_by_label(f"Priors: prior {row}").fill("lognormal(0, 1)")
    second.get_by_text("Name, bounds and more").click()
    second.get_by_label("Bounds: parameter 1").fill("power")
    second.get_by_label("Bounds: upper 1").fill("3")
    page.get_by_role("radio", name="Evaluate").check()
    page.get_by_label("Which model").select_option(index=1)
    with page.expect_request("**/v1/evaluate") as sent:
        press(page, "Evaluate")
    assert sent.value.post_data_json["model"] == {
        "likelihood": "dist ~ normal(a * speed^power, sigma)",
        "priors": {"a": "lognormal(0, 1)", "power": "lognormal(0, 1)"},
        "bounds": {"power": [None, 3]},
    }
    expect(report(page).get_by_role("row", name="WAIC").first).to_be_visible()


@pytest.mark.parametrize(
    ("script", "schema"), [("model.js", ModelSchema), ("data.js", ReadOptions)]
)
def test_every_option_of_the_api_has_a_field(server, script, schema):
    source = server.get(f"/page/{script}").text
    assert set(schema.model_fields) <= set(re.findall(r"(\w+): ", source))
