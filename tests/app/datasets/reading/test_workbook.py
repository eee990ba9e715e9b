import datetime as dt
import io
import zipfile

from app.datasets.reading import ReadLimits
from tests.app.datasets.reading.files import TABLE, columns, read, refusal, workbook

ROWS = [
    ["city", "day", "dose", "count", "ok"],
    ["Zürich ", dt.date(2024, 1, 15), 1234.5, 3, True],
    ["Köln, Süd", dt.datetime(2024, 2, 3), "-2.25", 1500.0, False],
    ["Zürich", "2023-12-01", "#N/A", 7, "TRUE"],
    ["Genève", dt.date(1969, 12, 31), 0.125, 0, False],
]


def test_a_dressed_sheet_gives_the_clean_table():
    rows = [[], ["Doses"], [], *ROWS, ["Total", None, 1232.375, 1510]]
    parsed = read(workbook(empty=[], doses=[[None, *row] for row in rows]))
    assert parsed.table.equals(TABLE)
    assert parsed.how.items() >= {"format": "xlsx", "sheet": "doses", "header_row": "4"}.items()


def test_several_sheets():
    content = workbook(first=[["x"], [1]], second=ROWS)
    refusal(content, "ambiguous_sheet", "'first', 'second'", "sheet=")
    refusal(content, "bad_option", "Did you mean 'second'", sheet="secnd")
    assert read(content, sheet="second").table.equals(TABLE)


def test_typed_numbers_are_never_ambiguous_but_text_may_be():
    assert columns(workbook(s=[["x", "id"], [1.234, "007"]])) == {"x": [1.234], "id": ["007"]}
    assert columns(workbook(s=[["x", "y"], [1.5, "1,234.5"]]))["y"] == [1234.5]
    refusal(workbook(s=[["x"], ["1.234"]]), "ambiguous_number")
    refusal(workbook(s=[["x", "y"], [1.5, "1.234"]]), "ambiguous_number")


def test_a_stray_is_placed_on_the_sheet():
    refusal(workbook(s=[[], ["x"], [1.5], ["tbd"], [2]]), "bad_cell", "sheet row 4", "'tbd'")


def test_a_merged_label_counts_for_all_its_rows():
    rows = [[], [None, "g", "x"], [None, "a", 1], [None, None, 2], [None, None, 5]]
    content = workbook(lambda book: book["s"].merge_cells("B3:B4"), s=rows)
    assert columns(content)["g"] == ["a", "a", None]


def test_opendocument():
    def row(attributes, text):
        cell = f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"
        return f"<table:table-row>{cell}</table:table-row>"

    rows = row('office:value-type="string"', "x")
    rows += row('office:value-type="float" office:value="1.234"', "1,234")
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="s">{rows}</table:table>')
    assert columns(stream.getvalue()) == {"x": [1.234]}


def test_a_far_cell_is_refused_before_the_sheet_is_laid_out():
    content = workbook(lambda book: book["s"].cell(1_048_576, 16_384, 1), s=ROWS)
    refusal(content, "dataset_too_large")


def test_limits_and_damage():
    content = workbook(s=ROWS)
    refusal(content, "dataset_too_large", "bytes", limits=ReadLimits(expanded_bytes=999))
    refusal(content[:-50], "unreadable_file")
    refusal(b"\xd0\xcf\x11\xe0" + bytes(600), "unreadable_file")


def test_numbers_of_every_size_keep_their_digits_and_their_text():
    numbers = [0, -3, 0.1, 1e-4, 9.9e-5, 1.25e-300, 999999999.5, 1e9, 123456789012345, 1e22]
    content = workbook(s=[["x", "y"], *([x, x] for x in numbers)])
    assert columns(content, text=["y"]) == {
        "x": numbers,
        "y": [repr(float(x)).removesuffix(".0") for x in numbers],
    }
