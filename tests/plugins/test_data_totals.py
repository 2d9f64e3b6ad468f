"""Rows of totals never double a sum, and data that looks like a total stays. Where it cannot be known, it is asked."""

import json
import random

import duckdb
import pytest

from agentcli.plugin import ToolError
from support.data import query, saved

SUM = "SELECT count(*), sum(v) FROM data"
TOTALS = {
    "with no label": "k,v\na,1\nb,2\nc,4\n,7\n",
    "labelled far right": "a,b,c,k,v\nx,y,z,a,1\nx,y,z,b,2\nx,y,z,c,4\n,,,Total,7\nSource: the shop\n",
    "of a pivot table": "g,k,v\nEast,a,1\nEast,b,2\nEast Total,,3\nWest,c,4\nWest Total,,4\nGrand Total,,7\n",
    "of each group": "g,k,v\nEast,a,1\nEast,b,2\nEast,yhteensä,3\nWest,c,4\nWest,yhteensä,4\n",
    "of a ledger": "g,k,v\nx,a,1\nx,b,2\n,本月合计,3\n,本年累计,3\ny,c,4\n,本月合计,4\n,本年累计,7\n",
    "of groups, with no labels": "k,v\na,1\nb,2\n,3\nc,4\n,4\n,7\n",
    "above each group": "g,k,v\nEast,All,3\nEast,a,1\nEast,b,2\nWest,All,4\nWest,c,4\n",
    "above indented rows": "k,v\nEast,3\n  a,1\n  b,2\nWest,4\n  c,4\n",
    "beside an indented part": "k,v\na,1\nb,2\nc,4\n  of which d,3\nTotal,7\n",
    "then an average": "k,v\na,1\nb,2\nc,4\nSum,7\nAverage,2.333\n",
    "too exact for chance": "k,w,v\na,310.25,1\nb,17.1,2\nc,96,4\nTotal,423.35,7\n",
    "with rounded parts": "g,k,w,v\nE,a,310,1\nE,b,171,2\nE,all,482,3\nW,c,960,4\nW,all,960,4\n",
    "among ids": "k,v\nP1,1\nP2,2\nP3,4\nall,7\n",
    "first, and too exact for chance": "k,w,v\n全国,423.35,7\na,310.25,1\nb,17.1,2\nc,96,4\n",
}
IN_DOUBT = {
    "last": "k,v\na,1\nb,2\nc,4\nTotal,7\n",
    "first": "k,v\n全国,7\na,1\nb,2\nc,4\n",
    "out of date": "k,v\na,1\nb,2\nc,4\n合　计（元）,6\n",
    "of rows that are not shown": "g,k,v\nx,a,1\nx,b,2\ny,c,4\nAll,,90\n",
    "of one row each": "g,k,v\nx,a,1\nx,all,1\ny,b,2\ny,all,2\nz,c,4\nz,all,4\n",
    "then statistics": "k,v\na,1\nb,2\nc,4\n\nMin,1\nMax,4\nCount,3\n",
    "then a summary": "k,v\na,1\nb,2\nc,4\n\nSummary\nCount,3\n",
    "or a payment": "who,k,w,v\nA,bill,310.25,1\nA,bill,17.1,2\nA,bill,96,4\nA,paid,423.35,7\n",
}


@pytest.mark.parametrize("form", TOTALS)
def test_totals_are_left_out(tmp_path, form):
    table = query(saved(tmp_path, TOTALS[form]), SUM)
    assert table.rows == [[3, 7]]
    assert "of totals" in table.caption


@pytest.mark.parametrize("form", IN_DOUBT)
def test_a_doubt_gives_each_result_and_how_to_choose(tmp_path, form):
    path = saved(tmp_path, IN_DOUBT[form])
    with pytest.raises(ToolError, match=r'(?s)FROM "data_with": .*FROM "data_without": 3 \| 7'):
        query(path, SUM)
    assert query(path, SUM + "_without").rows == [[3, 7]]
    assert query(path, "SELECT min(v) FROM data").rows == [[1]]  # the same either way


@pytest.mark.parametrize("total", [1400, 2100, 9000])
def test_a_last_row_that_outweighs_the_others_is_in_doubt_unless_it_has_a_date(tmp_path, total):
    rows = [f"{name},{value}" for name, value in zip("abcde", (310, 475, 260, 590, total), strict=True)]
    with pytest.raises(ToolError, match=r'"data_without": 4 \| 1635'):
        query(saved(tmp_path, "\n".join(["k,v", *rows])), SUM)
    dated = [f"2024-03-0{day},{row}" for day, row in enumerate(rows, 1)]
    if total > 1635:
        assert query(saved(tmp_path, "\n".join(["d,k,v", *dated])), SUM).rows == [[5, 1635 + total]]


def test_a_tax_between_two_totals_is_in_doubt(tmp_path):
    text = "k,price,v\na,5,310.5\nb,7,89.5\nc,2,41\nd,9,59\n,Subtotal,500\n,VAT 20%,100\n,Due,600\n"
    with pytest.raises(ToolError, match=r'"data_without": 4 \| 500'):
        query(saved(tmp_path, text), SUM)


def test_a_total_that_equals_a_part_of_the_table_hides_no_subtotals(tmp_path):
    text = "g,k,v\nx,a,7\nx,all,7\ny,b,4\ny,c,7\ny,all,11\nBoth,,18\n"  # 18 is also 7 + 11
    with pytest.raises(ToolError, match=r'"data_without": 3 \| 18'):
        query(saved(tmp_path, text), SUM)


def test_a_row_that_a_total_adds_up_is_data(tmp_path):
    text = "g,k,v\nx,a,2\nx,b,6\nx,all,8\ny,c,1\ny,d,9\ny,e,7\ny,all,17\nz,f,7\nz,g,3\nz,all,10\n"
    assert query(saved(tmp_path, text), SUM).rows == [[7, 35]]  # though 9 is 2 + 6 + 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k,v\nShell,5\nTotal,5\nBP,2\n", [3, 12]),
        ("k,v\nBP,1\nShell,2\nColgate Total,9\n", [3, 12]),
        ("k,v\na,1\nb,2\nMint Total,3\nc,1\nd,1\nMint Total,6\n", [6, 14]),
        ("k,v\nMin,1\nAda,2\nMax,2\n", [3, 5]),
        ("k,v\n电脑,50\n显示器,12\n打印机：M126,15\n", [3, 77]),
        ("k,s,v\na,open,\nb,open,\n\nc,open,pending\nd,paid,70\ne,paid,30\n", [5, 100]),
    ],
)
def test_data_stays(tmp_path, text, expected):
    assert query(saved(tmp_path, text), SUM).rows == [expected]


def test_prices_that_happen_to_add_up_are_data(tmp_path):
    draw = random.Random(5)
    prices = draw.choices([9.9, 19.9, 29.8, 49.7, 99, 198, 297], k=3000)
    text = "k,v\n" + "".join(f"{''.join(draw.choices('abcdef', k=4))},{price}\n" for price in prices)
    assert query(saved(tmp_path, text), SUM).rows == [[3000, round(sum(prices), 1)]]


def test_every_row_can_be_found(tmp_path):
    path = saved(tmp_path, TOTALS["of a pivot table"])
    assert query(path, "SELECT v FROM data WHERE g = 'Grand Total'").rows == [[7]]
    assert query(path, "SELECT sum(v) FROM data WHERE g LIKE 'East%'").rows == [[3]]
    assert query(path, SUM + "_all").rows == [[6, 21]]


def test_records_follow_the_same_rules(tmp_path):
    records = [{"k": k, "v": v} for k, v in zip("abcd", (310.25, 17.1, 96, 423.35), strict=True)]
    path = saved(tmp_path, json.dumps(records), "a.json")
    duckdb.sql(f"COPY (FROM '{path}') TO '{tmp_path}/a.parquet'")
    assert query(path, SUM).rows == query(tmp_path / "a.parquet", SUM).rows == [[3, 423.35]]


def test_a_row_of_words_cuts_off_no_rows_unasked(tmp_path):
    with pytest.raises(ToolError, match=r'"A1:C": 4 \| 87'):
        query(saved(tmp_path, "k,v,w\na,31,2\nb,12,9\nc,ill,away\nd,44,5\n"), SUM)


def test_tables_on_one_sheet_are_not_mixed(tmp_path):
    path = saved(tmp_path, "2023\nk,v\na,10\nb,25\n2024\nk,v\na,7\nb,9\n\nStaff\nwho,age\nAnn,30\n")
    with pytest.raises(ToolError, match=r'(?s)"A2:B4": 35.*"A6:B8": 16'):
        query(path, "SELECT sum(v) FROM data")
    assert query(path, 'SELECT sum(v) FROM "A6:B8"').rows == [[16]]
    assert query(path, "SELECT age FROM data").rows == [[30]]
