import gzip
import io
import unicodedata
import zipfile

import numpy as np
import pytest

from app.datasets.reading import ReadLimits
from core.errors import TooLargeError
from tests.app.datasets.reading.files import CLEAN, TABLE, columns, read, refusal, told

GERMAN = """\
city;day;dose;count;ok
Zürich;15.01.2024;1.234,5;3;WAHR
Köln, Süd;03.02.2024;-2,25;1.500;FALSCH
Zürich;01.12.2023;#NV;7;WAHR
Genève;31.12.1969;0,125;0;FALSCH
"""


def zipped(**files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return stream.getvalue()


SAVED = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "unicode text": CLEAN.replace(",", "\t").replace("\t ", ", ").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "german": GERMAN.encode("cp1252"),
    "declared": "sep=;\r\n" + GERMAN,
    "pipes": GERMAN.replace(";", "|"),
    "spaces around": GERMAN.replace(";", " ;\xa0"),
    "separators at the ends": CLEAN.replace("\n", ",\n"),
    "separators after the rows only": CLEAN.replace("e\n", "e,\n"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zip": zipped(data=CLEAN),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_clean_table(way):
    assert read(SAVED[way]).table.equals(TABLE)


@pytest.mark.parametrize("encoding", ["cp932", "euc_jp", "utf-8", "utf-16"])
def test_japanese(encoding):
    content = "性別,身長,日付\n男性,１７０．５,2024年1月15日\n女性,▲3,2024/2/3\n".encode(encoding)
    assert columns(content) == {
        "性別": ["男性", "女性"],
        "身長": [170.5, -3],
        "日付": [19737, 19756],
    }


@pytest.mark.parametrize("label", ["°C", "€", "£5", "±²³½", "Łódź", "✅"])
@pytest.mark.parametrize("rows", [3, 300])
def test_valid_utf8_is_never_taken_for_another_encoding(label, rows):
    assert columns("g,x\n" + f"{label},1.5\n" * rows, text=["g"])["g"] == [label] * rows


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark_is_not_taken_for_ascii(encoding):
    content = "city,x\nParis,1.5\nRome,2\n".encode(encoding)
    assert columns(content) == {"city": ["Paris", "Rome"], "x": [1.5, 2]}


def test_a_tiny_ascii_file_full_of_signs_is_not_taken_for_utf16():
    assert read("x,y_1,g\n<1,$5,+\naB,1,$5\n", text=["x", "y_1", "g"]).how["encoding"] == "utf-8"


def test_a_guessed_encoding_is_shown_and_can_be_overruled():
    assert "Zürich" in told(read(SAVED["windows"]), "encoding_guessed")
    content = "g,x\nМосква,1\n".encode("cp1251")
    assert columns(content, encoding="cp1251")["g"] == ["Москва"]
    refusal(content, "bad_option", "Line 2", encoding="utf-8")
    refusal(content, "bad_option", "not an encoding", encoding="zip")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,5\n2\n3,25\n", {"x": [1.5, 2, 3.25]}),
        ("x\n1.500\n2.250\n", {"x": [1.5, 2.25]}),
        ("full name\nAnn Lee\nBo Li\n", {"full name": ["Ann Lee", "Bo Li"]}),
        ("g   x\na 1.5 \n b  2\n", {"g": ["a", "b"], "x": [1.5, 2]}),
        ("a, kg;b, cm\n1,5;2,5\n", {"a, kg": [1.5], "b, cm": [2.5]}),
        ("tags,x\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "x": [1, 2]}),
        ('g, x\na, "1,234.5"\n', {"g": ["a"], "x": [1234.5]}),
    ],
)
def test_separator(text, expected):
    assert columns(text) == expected


@pytest.mark.parametrize("rows", [6, 1000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_fault_is_placed_on_its_line_wherever_it_is(rows, line_end):
    """Long files are read in three parts, so each seam is tried."""
    for at in {2, rows - 1} | ({198, 199, 200, 500, 799, 800, 801, 802} if rows > 900 else set()):
        for line, code in (
            ("1,oops,a", "bad_cell"),
            ('1,2,"open', "bad_quote"),
            ("1,2", "ragged_data"),
            ("1,2,a,b", "ragged_data"),
        ):
            lines = ["i,x,g", *(f"{i},{i}.5,a" for i in range(rows)), ""]
            lines[at] = line
            error = refusal(line_end.join(lines), code)
            assert f"line {at + 1}" in error.detail.lower()


@pytest.mark.parametrize("label", ["b", '"b,""c"""', '"two\nlines"'])
def test_long_files_keep_every_row_and_digit(label):
    x = np.random.default_rng(1).normal(size=1500).tolist()
    lines = [f"{i},{value!r},{label if i == 700 else 'a'}" for i, value in enumerate(x)]
    lines.insert(600, "")
    parsed = read("Title\n\ni,x,g\n" + "\n".join(lines) + "\n\nSource: ours")
    assert parsed.table["i"].to_pylist() == list(range(1500))
    assert parsed.table["x"].to_pylist() == x
    assert parsed.table["g"][700].as_py() == label.removeprefix('"').removesuffix('"').replace(
        '""', '"'
    )
    assert "line 604" in told(parsed, "empty_rows")
    assert ("line 705" in told(parsed, "multiline_cells")) == ("\n" in label)


@pytest.mark.parametrize(
    "content",
    [b"%PDF-1.7\n1,2", b'{"x": [1,\n2]}', b"<html>\n<td>", b"\x1f\x8b\x08", zipped(a="", b="")],
)
def test_other_files_are_refused(content):
    refusal(content, "unreadable_file")


@pytest.mark.parametrize(
    ("content", "limits", "word"),
    [
        ("x\n" + "1\n" * 11, ReadLimits(rows=10), "10 rows"),
        ("x\n" + "\n" * 10**6, ReadLimits(rows=10), "10 rows"),
        ("a,b,c\n1,2,3\n", ReadLimits(columns=2), "2 columns"),
        ("a,b\n" + "1,2\n" * 6, ReadLimits(cells=11), "11 cells"),
        ("," * 5_000_000, ReadLimits(), "characters"),
        (gzip.compress(b"1\n" * 10**4), ReadLimits(expanded_bytes=999), "999 bytes"),
        (zipped(data="1\n" * 10**4), ReadLimits(expanded_bytes=999), "999 bytes"),
    ],
    ids=range(7),
)
def test_limits(content, limits, word):
    assert isinstance(refusal(content, "dataset_too_large", word, limits=limits), TooLargeError)


def test_a_table_at_the_limits_is_admitted():
    limits = ReadLimits(rows=1000, columns=2, cells=2000)
    assert read("Title\na,b\n" + "1,2\n" * 1000, limits).table.shape == (1000, 2)


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("Größe", "Zürich")),
        *((name, "cp932") for name in ("体重", "みかん", "はい")),
    ],
)
def test_one_word_beyond_ascii(name, encoding):
    assert read(f"{name},y\n1,2\n3,4\n".encode(encoding)).table.column_names == [name, "y"]


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *(
            (each, "cp1252")
            for each in ("été hiver", "élève", "°C", "€5 Besançon", "Tromsø Bodø Oslo")
        ),
        ("性別 身長 男 女", "cp932"),
        ("да нет", "cp1251"),
        ("Łódź Kraków", "cp1250"),
    ],
)
def test_a_few_labels_in_every_row_are_read_as_written(words, encoding):
    labels = words.split()
    content = "g,x\n" + "".join(f"{label},0.25\n" for label in labels) * 50
    assert columns(content.encode(encoding), text=["g"])["g"] == labels * 50


@pytest.mark.parametrize("rows", [2, 5000])
@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        ("temp °C;dose µg", "cp1252"),
        ("płeć;wartość", "cp1250"),
        ("yaş;ağırlık", "cp1254"),
        ("город;вес", "cp1251"),
        ("πόλη;βάρος", "cp1253"),
        ("売上①;価格～", "cp932"),
        ("年龄;身高", "gbk"),
        ("나이;몸무게", "cp949"),
    ],
)
def test_a_header_is_not_drowned_by_the_figures_below_it(names, encoding, rows):
    lines = [names, *(f"{row};{row % 7},25" for row in range(rows))]
    assert read("\r\n".join(lines).encode(encoding)).table.column_names == names.split(";")


@pytest.mark.parametrize("cell", ["£{}", "{} €", "{}°C", "{} µg"])
def test_a_unit_may_be_all_that_is_beyond_ascii(cell):
    content = "region,amount\n" + "".join(f"North,{cell.format(n)}\n" for n in (120, 85, 9))
    assert columns(content.encode("cp1252"))["amount"] == [120, 85, 9]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *(("José", each) for each in ("utf-8", "cp1252", "utf-16-le", "utf-16-be")),
        ("Małgorzata Wiśniewska", "cp1250"),
        ("Иванова", "cp1251"),
        ("さとう花子", "cp932"),
    ],
)
def test_the_first_accent_may_come_late(name, encoding):
    content = "name,x\n" + "Smith,1.5\n" * 40_000 + f"{name},2\n"
    assert columns(content.encode(encoding))["name"][-1] == name


@pytest.mark.parametrize("start", ["# coding: cp1251\n", "GIF89a\n", ""])
def test_nothing_that_utf8_says_of_itself_changes_its_reading(start):
    assert columns(f"{start}g,x,y\né,1,2\n\x1a") == {"g": ["é"], "x": [1], "y": [2]}
