"""Errors, and their correction."""

import re

from openpyxl import Workbook
from playwright.sync_api import expect

from tests.browser.user import columns, drop, model, press, report, table, write


def test_a_misspelt_column_is_marked_in_its_model_and_corrected(page):
    drop(page, table(dist="𠮷"))  # two code units in JavaScript, and one character to the server
    press(page, "Add a model")
    write(page, "𠮷 ~ 1", "", "𠮷 ~ 1 + sped")
    model(page, 3).get_by_label("Family").select_option("gamma")
    press(page, "Compare")
    alert, formula = model(page, 3).get_by_role("alert"), page.get_by_label("Formula of model 3")
    expect(alert).to_contain_text("Did you mean 'speed'?")
    expect(alert.locator("mark")).to_have_text("sped")
    expect(formula).to_be_focused()
    expect(formula).to_have_accessible_error_message(re.compile("no column"))
    expect(model(page, 3).get_by_label("Family")).to_have_value("gamma")

    for key in [*["Delete"] * 4, *"speed", "Enter"]:  # the caret is at the fault
        page.keyboard.press(key)
    expect(report(page).locator("#conclusion")).to_contain_text("𠮷 ~ 1 + speed")


def test_a_problem_opens_the_option_that_it_names(page):
    press(page, "Fit")
    expect(page.locator("#source").get_by_role("alert")).to_contain_text("Choose a file")
    drop(page)
    press(page, "Fit")
    expect(model(page, 1).get_by_role("alert")).to_contain_text("Write a model")

    write(page, "dist ~ speed")
    more, prior = model(page, 1).get_by_text("Name, priors"), page.get_by_label("prior 1").first
    more.click()
    model(page, 1).get_by_label("Priors: parameter 1").fill("speed")
    prior.fill("normal(0, 1")
    more.click()
    press(page, "Fit")
    expect(prior).to_be_focused()
    expect(page.get_by_role("alert")).to_contain_text("Expected ')'")

    prior.fill("normal(0, 1)")
    page.get_by_text("Settings").click()
    page.get_by_label("Level of intervals").fill("95%")
    press(page, "Fit")
    expect(page.get_by_label("Level of intervals")).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_have_count(1)
    expect(prior).to_have_value("normal(0, 1)")


def test_a_message_numbers_models_as_the_page_does(page):
    drop(page)
    press(page, "Add a model")
    write(page, "dist ~ 1", "", "dist ~ 1")
    press(page, "Compare")
    expect(model(page, 3).get_by_role("alert")).to_contain_text("Model 3 repeats Model 1")


def test_an_ambiguous_file_is_answered(page):
    days = "day,dose\n01/02/2024,1.5\n02/02/2024,<0.5\n03/02/2024,2.5\n04/02/2024,3\n"
    drop(page, days)
    expect(page.get_by_role("alert")).to_contain_text("'<0.5' does not fit")
    press(page, "missing=<0.5")
    expect(page.get_by_label("Date order")).to_be_focused()
    page.get_by_label("Date order").select_option("dmy")
    expect(columns(page)).to_have_text(["day integer", "dose number, 1 missing"])
    expect(page.get_by_role("alert")).to_have_count(0)

    drop(page, days, "another.csv")  # to which those answers do not carry over
    expect(page.get_by_role("alert")).to_contain_text("'<0.5' does not fit")
    expect(columns(page)).to_have_count(0)


def test_each_sheet_of_a_workbook_is_offered(page, tmp_path):
    book = Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Ann's data")
    for row in [("x", "y"), (1, 2), (3, 4)]:
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "book.xlsx")
    press(page, "sheet=Ann's data")
    expect(columns(page)).to_have_text(["x integer", "y integer"])
    expect(columns(page).first).to_be_focused()


def test_common_slips_are_offered_their_correction(page):
    drop(page, table("speed (mph)", "stopping dist."))
    write(page, "stopping dist. = speed (mph) + `speed (mph)`^2", "y ~ poisson(rate)")
    for number in (1, 2):
        model(page, number).get_by_role("button", name="Did you mean").click()
    expect(page.get_by_label("Likelihood of model 2")).to_have_value("y ~ poisson(rate)")
    expect(page.get_by_label("Formula of model 1")).to_have_value(
        "`stopping dist.` ~ `speed (mph)` + `speed (mph)`^2"
    )
    expect(page.get_by_role("button", name="Did you mean")).to_have_count(0)


def test_a_lost_connection_loses_nothing(page):
    drop(page)
    write(page, "dist ~ speed")
    expect(columns(page)).to_have_count(2)
    page.context.set_offline(True)
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    press(page, "Fit")
    expect(report(page).locator("#conclusion")).to_be_visible()
