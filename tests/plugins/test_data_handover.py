"""Joins of files, and saved tables and charts."""

import base64
import re

import openpyxl
import pytest

from support.gate import Tools
from support.model import call, say

SALES = "city,v\n北京,3\n上海,50.5\n=1+1,4\n"
BY_CITY = "SELECT city, sum(v) AS 销售额 FROM data GROUP BY 1 ORDER BY 2"


def test_each_joined_file_passes_the_gate(here):
    here.write("sales.csv", SALES)
    here.write("areas.json", '[{"city": "北京", "area": "north"}]')
    here.write("private.csv", "city,pay\n北京,1\n")
    here.config('[approvals]\ndeny = ["read_file(private.csv)"]')
    with Tools() as tools:
        sql = "SELECT area, v FROM data JOIN areas USING (city)"
        assert tools("query_data", path="sales.csv", join=["areas.json"], sql=sql).text.startswith(
            "area | v\nnorth | 3"
        )
        denied = tools("query_data", path="sales.csv", join=["private.csv"], sql="FROM private")
        assert not denied.ok and "rule denies" in denied.text


def test_a_result_is_saved_whole_and_only_with_approval(cli):
    cli.write("sales.csv", SALES)
    save = ("tools", "call", "save_data", "path=sales.csv", "sql=SELECT city, v FROM data, range(50)")
    assert cli(*save, "to=out.xlsx", code=None).returncode and not (cli.folder / "out.xlsx").exists()
    assert "Saved all 150 rows" in cli(*save, "to=out.xlsx", "--yes").stdout
    rows = list(openpyxl.load_workbook(cli.folder / "out.xlsx").active)[1:]
    assert len(rows) == 150 and {(a.data_type, b.data_type) for a, b in rows} == {("s", "n")}
    assert cli(*save, "to=sales.csv", "--yes", code=None).returncode
    assert (cli.folder / "sales.csv").read_text("utf-8") == SALES


@pytest.mark.slow
def test_a_chart_is_saved_and_exported_with_its_chinese_labels(cli, model):
    cli.write("sales.csv", SALES)
    saves = (call("save_data", path="sales.csv", sql=BY_CITY, to=name) for name in ("a.png", "a.svg"))
    model.script(*saves, say("Done."))
    cli("ask", "Draw it", "--yes", "--session", "s")
    assert (cli.folder / "a.png").read_bytes().startswith(b"\x89PNG")
    cli("sessions", "export", "s", "-o", "s.html")
    exported = re.findall(r'src="data:image/svg\+xml;base64,(.*?)"', (cli.folder / "s.html").read_text("utf-8"))
    assert len(exported) == 2
    for picture in ((cli.folder / "a.svg").read_text("utf-8"), base64.b64decode(exported[0]).decode()):
        assert "北京" in picture and "NotoSansSC" in picture and "LastResort" not in picture


def test_a_joined_file_with_the_first_ones_name_is_not_taken_for_it(cli):
    cli.write("2024/sales.csv", "city,v\nRome,10\n")
    cli.write("2023/sales.csv", "city,v\nRome,3\n")
    sql = "sql=SELECT data.v - sales.v AS growth FROM data JOIN sales USING (city)"
    ran = cli("tools", "call", "query_data", "path=2024/sales.csv", 'join=["2023/sales.csv"]', sql)
    assert ran.stdout.split()[:2] == ["growth", "7"]


def test_a_name_of_both_a_sheet_and_a_joined_file_is_refused(here):
    book = openpyxl.Workbook()
    book.active.title = "areas"
    for row in (["city", "v"], ["Rome", 10]):
        book.active.append(row)
    book.save(here.write("book.xlsx", ""))
    here.write("areas.csv", "city,v\nRome,3\n")
    with Tools() as tools:
        files = {"path": "book.xlsx", "join": ["areas.csv"]}
        refused = tools("query_data", sql="SELECT v FROM areas", **files)
        assert not refused.ok and '"book_areas" for the sheet, or "areas.csv" for the file' in refused.text
        both = tools("query_data", sql='SELECT a.v, b.v FROM book_areas a, "areas.csv" b', **files)
        assert both.text.splitlines()[1] == "10 | 3"
