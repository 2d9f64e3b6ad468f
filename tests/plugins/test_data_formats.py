"""Excel, JSON, Parquet and SQLite."""

import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date

import duckdb
import openpyxl
import pytest

from agentcli.plugin import ToolError
from support.data import query, saved

ROWS = [["007", 1.234], ["008", 2.5]]
RECORDS = [{"id": code, "v": value} for code, value in ROWS]


def workbook(folder, merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def test_a_report_behind_a_sheet_of_notes(tmp_path):
    report = [
        [None, "Sales 2024"],
        [],
        [None, "city", "day", "id", "v"],
        [None, "北京", date(2024, 1, 15), "007", 1.234],
        [None, None, "2024/2/3", "008", "1,000.50"],
        [None, "合计", None, None, 1001.734],
    ]
    path = workbook(tmp_path, ["B4:B5"], Empty=[], Notes=[["Read me"], ["Saved by the shop"]], Sales=report)
    table = query(path)
    assert table.rows == [["北京", "2024-01-15", "007", 1.234], ["北京", "2024-02-03", "008", 1000.5]]
    assert 'data is "Sales"' in table.caption
    assert query(path, "FROM notes").rows == [["Saved by the shop"]]


@pytest.mark.parametrize("ten", [10, "10.00"])
def test_a_merged_number_counts_once(tmp_path, ten):
    path = workbook(tmp_path, ["B2:B3"], Sheet=[["k", "v"], ["a", ten], ["b", None], ["c", 1]])
    assert query(path, "SELECT sum(v) FROM data").rows == [[11]]


def test_an_open_document_sheet(tmp_path):
    name = '<table:table-cell office:value-type="string"><text:p>v</text:p></table:table-cell>'
    value = '<table:table-cell office:value-type="float" office:value="1.234"/>'
    rows = "".join(f"<table:table-row>{cell}</table:table-row>" for cell in (name, value))
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("table", "office", "text"))
    with zipfile.ZipFile(path := tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<a {spaces}><table:table table:name="Sheet">{rows}</table:table></a>')
    assert query(path, "SELECT v FROM data").rows == [[1.234]]


def test_a_sum_names_the_failed_formula_that_it_skips(tmp_path):
    table = query(workbook(tmp_path, Sheet=[["k", "v"], ["a", 1], ["b", "#DIV/0!"]]), "SELECT sum(v) FROM data")
    assert table.rows == [[1]] and "'#DIV/0!' are NULL" in table.caption


def test_formulas_with_no_saved_value_are_worked_out_or_give_no_sum(tmp_path):
    rows = [["k", "n", "v"], ["a", 1, "=B2*2"], ["b", 5, "=($B$3+1)/2"], ["c", 2, 40], ["all", None, "=SUM(C2:C4)"]]
    assert query(workbook(tmp_path, Sheet=rows), "SELECT sum(v) FROM data").rows == [[45]]
    rows[1][2] = "=VLOOKUP(A2,X:Y,2)"
    assert query(workbook(tmp_path, Sheet=rows), "SELECT sum(n) FROM data").rows == [[8]]
    with pytest.raises(ToolError, match="formulas with no saved value"):
        query(workbook(tmp_path, Sheet=rows), "SELECT sum(v) FROM data")


def test_a_report_with_titles_and_merges(tmp_path):
    rows = [["费用表"], ["单位：万元"], ["年", "计划", None, "实际"], [None, "人", "钱", "人", "钱"]]
    rows += [[2023, 1, 20, 2, 31], [None, 4, 50, 7, 12], [2024, 2, 10, 1, 9]]
    path = workbook(tmp_path, ["A1:E1", "A3:A4", "B3:C3", "D3:E3", "A5:A6"], Sheet=rows)
    table = query(path, 'SELECT 年, sum("实际 钱") FROM data GROUP BY 1 ORDER BY 1')
    assert table.rows == [[2023, 43], [2024, 9]] and "单位：万元" in table.caption
    assert query(path, "SELECT row, A FROM data_cells WHERE A LIKE '单位%'").rows == [[2, "单位：万元"]]
    assert query(path, 'SELECT sum(钱) FROM "Sheet!B4:C6"').rows == [[70]]


def test_groups_above_names_that_differ_are_only_a_title(tmp_path):
    path = workbook(tmp_path, ["A1:B1", "C1:D1"], Sheet=[["Who", None, "How much"], list("abcd"), ["x", "y", 1, 5]])
    assert query(path).columns == list("abcd")


def test_a_last_row_in_bold_may_be_a_total(tmp_path):
    path = workbook(tmp_path, Sheet=[["k", "v"], ["a", 50], ["b", 70], ["c", 165]])
    assert query(path, "SELECT sum(v) FROM data").rows == [[285]]
    book = openpyxl.load_workbook(path)
    book.active["B4"].font = openpyxl.styles.Font(bold=True)
    book.save(path)
    with pytest.raises(ToolError, match='"data_without": 120'):
        query(path, "SELECT sum(v) FROM data")


def test_currencies_that_only_the_format_shows_are_not_added_up(tmp_path):
    book = openpyxl.load_workbook(path := workbook(tmp_path, Sheet=[["k", "v"], ["a", 5], ["b", 70]]))
    book.active["B2"].number_format, book.active["B3"].number_format = "[$€-407]0", '"$"0'
    book.save(path)
    with pytest.raises(ToolError, match=r"mixes \$ and €"):
        query(path, "SELECT sum(v) FROM data")


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS).encode("utf-16"),
        "\r\n".join(map(json.dumps, RECORDS)),
        json.dumps({"count": 2, "page": {"items": RECORDS}}),
        json.dumps({"id": ["007", "008"], "v": [1.234, 2.5]}),
        json.dumps({"id": {"0": "007", "1": "008"}, "v": {"0": 1.234, "1": 2.5}}),
        json.dumps({"columns": ["id", "v"], "data": ROWS}),
    ],
)
def test_shapes_of_json(tmp_path, content):
    table = query(saved(tmp_path, content, "rows.json"))
    assert (table.columns, table.rows) == (["id", "v"], ROWS)


def test_parquet_with_signs_in_its_name(tmp_path):
    duckdb.sql(f"COPY (FROM (VALUES ('007', 1.234), ('008', 2.5)) t(id, v)) TO '{tmp_path}/a.parquet'")
    path = (tmp_path / "a.parquet").rename(tmp_path / "it's [1]*.parquet")
    assert query(path).rows == ROWS


def test_sqlite_tables_can_be_joined(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop #1.db")) as database:
        database.executescript("""
            CREATE TABLE items (id, name); INSERT INTO items VALUES (1, 'Total'), (2, 'tea');
            CREATE TABLE "the sales" (item, v); INSERT INTO "the sales" VALUES (1, 2.5), (1, '3'), (2, NULL);
            CREATE TABLE returns (item, v);
        """)
    before = path.read_bytes()
    joined = 'SELECT name, sum(v) FROM data JOIN "the sales" ON id = item GROUP BY name ORDER BY 2'
    assert query(path, joined).rows == [["Total", 5.5], ["tea", None]]
    assert query(path, "SELECT count(*) FROM returns").rows == [[0]]
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"v": 1},]', "not valid JSON.*line 1"),
        ("a.xlsx", b"PK\3\4 cut short", "as a workbook"),
        ("a.db", b"SQLite format 3\0 cut short", "as SQLite"),
        ("a.parquet", b"PAR1 cut short", "[Pp]arquet"),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, content, cause):
    with pytest.raises(ToolError, match=cause):
        query(saved(tmp_path, content, name))
