"""Files to rows of cells, and rows to files in which text stays text."""

import zipfile
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
import xlwt

from agentcli.tables import TableError, read_sheets, write_table

TEXTS = ["=1+1", "+86 10", "-2+3", "@SUM(A1)", "\t=1", "'=1", "007", "http://a.example", "<r>x</r>", 'a,"b"\nc', "北京"]


def first_sheet(path):
    return next(iter(read_sheets(path).values()))()


def ods(path, rows):
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("table", "office", "text"))
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("content.xml", f'<a {spaces}><table:table table:name="S">{rows}</table:table></a>')
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_text_comes_back_as_it_was_saved(tmp_path, suffix):
    (path := tmp_path / f"out{suffix}").write_bytes(write_table(suffix, ["=name", "n"], [[t, -1] for t in TEXTS]))
    assert [row[0] for row in first_sheet(path).rows] == ["=name", *TEXTS]


def test_no_text_is_saved_as_a_formula(tmp_path):
    assert write_table(".csv", ["a", "b"], [["=1+1", -2.5]]) == "\ufeffa,b\r\n'=1+1,-2.5\r\n".encode()
    row = ["=1+1", "{=1}", 10**17 + 1, Decimal("2.50"), date(2024, 1, 31), True]
    (path := tmp_path / "out.xlsx").write_bytes(write_table(".xlsx", list("abcdef"), [row]))
    assert [cell.data_type for cell in openpyxl.load_workbook(path).active[2]] == list("sssndb")
    with pytest.raises(TableError, match="Row 2 does not fit"):
        write_table(".xlsx", ["a"], [["x" * 40_000]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", '="id",="k"\n="007",="a,b"\n'),
        ("a.csv", 'id,k\n"007","a,b"'),
        ("a.jsonl", '{"id": "007", "k": "a,b"}\n'),
        ("a.xls", "<html><style>td {}</style><table><tr><th>id<th>k<tr><td>007</td><td><b>a</b>,b</td></table>"),
    ],
)
def test_formats_of_text(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert [row for row in first_sheet(tmp_path / name).rows if any(row)] == [["id", "k"], ["007", "a,b"]]


def test_each_kind_of_workbook_gives_its_formats_and_merges(tmp_path):
    book = openpyxl.Workbook()
    book.active.append([7, 2.5, "a"])
    book.active["A1"].number_format, book.active["B1"].number_format = "000", "[$USD-409] #,##0.00"
    book.active.merge_cells("C1:D1")
    book.save(tmp_path / "a.xlsx")
    old = xlwt.Workbook()
    page = old.add_sheet("S")
    page.write(0, 0, 7, xlwt.easyxf(num_format_str="000"))
    page.write(0, 1, 2.5, xlwt.easyxf(num_format_str='0.00 "USD"'))
    page.write_merge(0, 0, 2, 3, "a")
    old.save(tmp_path / "a.xls")
    cells = """<table:table-cell office:value="7"><text:p>007</text:p></table:table-cell>
        <table:table-cell office:value="2.5" office:currency="USD"/>
        <table:table-cell table:number-columns-spanned="2"><text:p>a</text:p></table:table-cell>"""
    ods(tmp_path / "a.ods", f"<table:table-row>{cells}</table:table-row>")
    for sheet in map(first_sheet, tmp_path.iterdir()):
        assert (sheet.rows, sheet.units, sheet.merges) == ([["007", 2.5, "a"]], {(0, 1): "USD"}, [((0, 2), (0, 3))])


def test_a_stray_cell_is_refused_in_each_kind_of_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["Z1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    old = xlwt.Workbook()
    old.add_sheet("S").write(65535, 255, "x")
    old.save(tmp_path / "a.xls")
    cells = '<table:table-cell table:number-columns-repeated="25"/><table:table-cell office:value="1"/>'
    gap = '<table:table-row table:number-rows-repeated="1048575"/>'
    ods(tmp_path / "a.ods", f"{gap}<table:table-row>{cells}</table:table-row>")
    for path in tmp_path.iterdir():
        with pytest.raises(TableError, match=r"reaches (Z1048576|IV65536)"):
            first_sheet(path)


@pytest.mark.parametrize(
    "text",
    ["评论\n很好，很快\n不好，太慢\n一般\n", 'review\n"Good, but slow"\nBad; broke\nFine\n', "review\nBad; broke\n"],
)
def test_one_column_of_sentences_is_not_cut_at_their_punctuation(tmp_path, text):
    (path := tmp_path / "reviews.csv").write_text(text, encoding="utf-8")
    assert [len(row) for row in first_sheet(path).rows] == [1] * text.count("\n")
