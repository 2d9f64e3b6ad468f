"""A large file is typed by its first rows and read where it lies. What comes later must still be read right."""

import pytest

from agentcli.plugin import ToolError
from support.data import query, saved, tools

pytestmark = pytest.mark.slow

COUNT = 6000
SUM = "SELECT count(*), sum(v) FROM data"


@pytest.fixture(autouse=True)
def one_megabyte_is_large(monkeypatch):
    monkeypatch.setattr(tools._table, "_LARGE_BYTES", 1 << 20)


def large(folder, middle, value="2", encoding="utf-8", top="k,d,v,pad\n", separator=","):
    """COUNT rows, long enough to be read directly, with other rows half way down. A · stands for a comma."""
    half = f"north,2024-01-15,{value},{'x' * 200}\n" * (COUNT // 2)
    return saved(folder, f"{top}{half}{middle}\n{half}".replace(",", separator).replace("·", ",").encode(encoding))


@pytest.mark.parametrize(
    ("value", "cells", "expected"),
    [
        ("2", ["0.5", "0.125", '"1,000"', "$4"], 12000 + 1004.625),
        ("2", ["15e-1", "-3"], 12000 - 1.5),
        ("2.25", ["5E-3", "n/a", "(1.50)"], 13500 + 0.005 - 1.5),
        ("0.1255", ["nan", " 1 "], 753 + 1),
        ("", ["5"], 5),
    ],
)
def test_late_values_are_never_rounded_or_dropped(tmp_path, value, cells, expected):
    path = large(tmp_path, "\n".join(f"south,2024-01-15,{cell},x" for cell in cells), value)
    assert query(path, SUM).rows == [[COUNT + len(cells), pytest.approx(expected, abs=1e-6)]]


@pytest.mark.parametrize(
    ("cells", "separator", "cause"),
    [
        ("about 3,x", ",", "such as 'about 3'"),
        ("1·234,x", ";", "'1,234' is ambiguous"),
        ("1,234,x", ",", "more cells than the header"),
    ],
)
def test_a_late_doubt_stops_the_sum(tmp_path, cells, separator, cause):
    with pytest.raises(ToolError, match=cause):
        query(large(tmp_path, f"south,2024-01-15,{cells}", separator=separator), SUM)


def test_a_late_row_shifted_into_an_empty_last_column(tmp_path):
    half = f"{'x' * 200},2,\n" * COUNT
    assert query(saved(tmp_path, f"k,v,note\n{half}a,,\n{half}"), SUM).rows == [[2 * COUNT + 1, 4 * COUNT]]
    with pytest.raises(ToolError, match="more cells than the header"):
        query(saved(tmp_path, f"k,v,note\n{half}a,1,234,\n{half}"), SUM)


@pytest.mark.parametrize("top", ["\nSales\n\n\nk,d,v,pad\n", 'k,d,v,"two\nlines"\n', '\ufeffA 5" disk\nk,d,v,pad\n'])
def test_the_first_rows_below_a_title_count(tmp_path, top):
    assert query(large(tmp_path, "", top=top), SUM).rows == [[COUNT, 2 * COUNT]]


@pytest.mark.parametrize("middle", [",,,", "k,d,v,pad", "Subtotal,,6000,", "# page 2"])
def test_late_rows_that_are_no_data_are_left_out(tmp_path, middle):
    assert query(large(tmp_path, middle), SUM).rows == [[COUNT, 2 * COUNT]]


@pytest.mark.parametrize("size", [7, 2500])
def test_subtotals_are_found_in_groups_of_any_size(tmp_path, size):
    groups = [[(start + at) * 37 % 1009 + 1 for at in range(size)] for start in range(0, 3 * COUNT, size)]
    text = "".join("".join(f"{'x' * 80}{v},{v}\n" for v in group) + f"together,{sum(group)}\n" for group in groups)
    table = query(saved(tmp_path, f"Report\n\nk,v\n{text}\nSource: the shop\n"), SUM)
    assert table.rows == [[size * len(groups), sum(map(sum, groups))]]
    assert f"{len(groups)} row(s) of totals" in table.caption and "Source: the shop" in table.caption


@pytest.mark.parametrize("rest", ["", "GROUP BY city"])
def test_a_late_small_subtotal_is_found_by_its_blank_cell(tmp_path, rest):
    values, group = [at * 37 % 900 + 100 for at in range(COUNT)], [317, 842, 159, 604, 273, 931]
    half = "".join(f"{'x' * 200}{at},Wuhan,{value}\n" for at, value in enumerate(values))
    middle = "".join(f"y{value},Wuhan,{value}\n" for value in group) + f"together,,{sum(group)}\n"
    path = saved(tmp_path, f"k,city,v\n{half}{middle}{half}")
    assert query(path, f"{SUM} {rest}").rows == [[2 * COUNT + len(group), 2 * sum(values) + sum(group)]]


def orders(first, count, city=None):
    """Rows with an id, and the sum of their amounts in cents."""
    cents = {at: at * 7919 % 90001 + 100 for at in range(first, first + count)}
    cities = ("Oslo", "Rome", "Lima")
    rows = (f"S{at},{city or cities[at % 3]},{'x' * 200},{value / 100}\n" for at, value in cents.items())
    return "".join(rows), sum(cents.values())


@pytest.mark.parametrize("labels", ["Subtotal,all,all", "Subtotal,Rome,x"])
def test_late_small_subtotals_with_no_blank_cell_are_found(tmp_path, labels):
    groups = [orders(0, COUNT), *(orders(COUNT + 4 * n, 4) for n in range(3)), orders(2 * COUNT, 50)]
    middle = "".join(f"{text}{labels},{total / 100}\n" for text, total in groups[1:-1])
    path = saved(tmp_path, f"id,city,pad,v\n{groups[0][0]}{middle}{groups[-1][0]}")
    assert query(path, SUM).rows == [[COUNT + 62, sum(total for _, total in groups) / 100]]


@pytest.mark.parametrize("size", [50, 2000])
def test_a_report_whose_totals_add_up_is_never_loaded(tmp_path, monkeypatch, size):
    groups = [orders(first, size) for first in range(0, COUNT, size)]
    text, cents = "".join(f"{text}Subtotal,,,{total / 100}\n" for text, total in groups), sum(t for _, t in groups)
    path = saved(tmp_path, f"id,city,pad,v\n{text}All,,,{cents / 100}\nSource: the shop\n")
    assert query(path, "SELECT v FROM data WHERE id = 'All'").rows == [[cents / 100]]
    monkeypatch.delattr(tools._table.Table, "_load_large")
    table = query(path, SUM)
    assert table.rows == [[COUNT, cents / 100]]
    assert f"{len(groups) + 1} row(s) of totals" in table.caption and "Source: the shop" in table.caption


def test_subtotals_among_free_text_need_no_loading(tmp_path, monkeypatch):
    monkeypatch.delattr(tools._table.Table, "_load_large")
    groups = [[(start + at) * 37 % 1009 + 1 for at in range(7)] for start in range(0, 2 * COUNT, 7)]
    text = "".join("".join(f"{'x' * (90 + v % 50)},{v}\n" for v in each) + f"together,{sum(each)}\n" for each in groups)
    assert query(saved(tmp_path, f"k,v\n{text}"), SUM).rows == [[7 * len(groups), sum(map(sum, groups))]]


def test_a_row_with_no_id_is_not_left_out_with_the_totals(tmp_path):
    (first, one), (second, other) = orders(0, COUNT), orders(COUNT, 50)
    cents = one + other + 500
    path = saved(tmp_path, f"id,city,pad,v\n{first},Rome,x,5\n{second}All,,,{cents / 100}\n")
    assert query(path, SUM).rows == [[COUNT + 51, cents / 100]]


def test_a_late_new_label_needs_no_loading(tmp_path, monkeypatch):
    monkeypatch.delattr(tools._table.Table, "_load_large")
    path = saved(tmp_path, f"id,city,pad,v\n{orders(0, COUNT)[0]}{orders(COUNT, 2, 'Bern ')[0]}")
    table = query(path, "SELECT city, count(*) FROM data GROUP BY city ORDER BY city")
    assert table.rows == [["Bern", 2], ["Lima", 2000], ["Oslo", 2000], ["Rome", 2000]]


def test_a_clean_file_is_never_loaded(tmp_path, monkeypatch):
    monkeypatch.delattr(tools._table.Table, "_load_large")
    assert query(large(tmp_path, "", top="Sales\n\nk,d,v,pad\n"), SUM).rows == [[COUNT, 2 * COUNT]]


def test_late_gbk_and_dates(tmp_path):
    path = large(tmp_path, "北京市朝阳区,2024/3/5 10:30,7,销售额最高的城市\n" * 20_000, encoding="gbk")
    assert query(path, "SELECT DISTINCT k, d FROM data WHERE v = 7").rows == [["北京市朝阳区", "2024-03-05 10:30:00"]]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k, sum(v) FROM data GROUP BY k",
        "SELECT K, sum(v) FROM data GROUP BY ALL HAVING sum(v) > 100 ORDER BY 2 DESC LIMIT 1",
        "SELECT min(k), sum(v) FROM data WHERE k = 'north'",
    ],
)
def test_a_late_padded_label_joins_its_group(tmp_path, sql):
    assert query(large(tmp_path, "north\u3000,2024-01-15,7,x"), sql).rows == [["north", 2 * COUNT + 7]]


def test_checking_the_labels_leaves_the_query_as_it_was(tmp_path):
    sql = """SELECT t.k, sum(v * 1.5) AS "it's" FROM data t WHERE d < '2025-01-01' GROUP BY k HAVING count(*) < 9"""
    table = query(large(tmp_path, "south,2024-01-15,7,x"), sql)
    assert (table.columns, table.rows) == (["k", "it's"], [["south", 10.5]])
