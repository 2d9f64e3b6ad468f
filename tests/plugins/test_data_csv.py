"""A CSV file as people save it gives the clean file's rows, or says what is in doubt."""

import pytest

from agentcli.plugin import ToolError
from support.data import query, saved

HEADER = "id,date,city,amount\n"
BODY = "007,2024-01-15,北京,1234.5\n008,2024-02-03,上海,-20\n010,2024-12-25,北京,3\n"
CLEAN = HEADER + BODY
ROWS = [["007", "2024-01-15", "北京", 1234.5], ["008", "2024-02-03", "上海", -20], ["010", "2024-12-25", "北京", 3]]
SUM = "SELECT count(*), sum(v) FROM data"


def spelled(dates=("2024-01-15", "2024-02-03", "2024-12-25"), amounts=("1234.5", "-20", "3"), separator=","):
    rows = [(code, day, city, amount) for (code, _, city, _), day, amount in zip(ROWS, dates, amounts, strict=True)]
    return HEADER.replace(",", separator) + "".join(separator.join(row) + "\n" for row in rows)


SAME = {
    "GBK with Windows line ends": CLEAN.replace("\n", "\r\n").encode("gbk"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "a BOM and old Mac line ends": CLEAN.replace("\n", "\r").encode("utf-8-sig"),
    "a separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "a Markdown table": "|id|date|city|amount|\n|---|---|---|--:|\n|" + BODY.replace(",", "|").replace("\n", "|\n|"),
    "padding and a last separator": CLEAN.replace(",", " , ").replace("\n", "\u00a0,\n"),
    "a title, empty rows and a footnote": f"Sales 2024,,,\n,,,\n{HEADER}\n{BODY},,,\nSource: the shop\n",
    "details as wide as the table": f"Account,123,Year,2024\nOwner,Shop,Month,1\n\n{CLEAN}",
    "a title and a footnote with commas": f"Sales, Monday, May 3, 2024\n{CLEAN}Source: shop, page, 3, 2024, draft\n",
    "signatures and a count": f"{CLEAN}共3条记录\n制表人：张三,,,审核：李四\n",
    "two files joined": "\ufeff" + CLEAN.replace("010", f"\ufeff{HEADER}010"),
    "days with names": spelled(("Mon 15th January 2024", "2024年2月3日 星期六", "Dec-25-2024")),
    "comments": f"# saved, by, a, small, script\n{CLEAN}",
    "a row of groups and one of units": f"Order,,,Values\n{HEADER},,,(CNY)\n{BODY}",
    "the header on every page": CLEAN.replace("010", HEADER + "010"),
    "ids as formulas": CLEAN.replace("007", '"=""007"""'),
    "German": spelled(("15.01.2024", "03.02.2024", "25.12.2024"), ("1.234,50", "-20,00", "3"), ";"),
    "French": spelled(("15/01/2024", "03/02/2024", "25/12/2024"), ("1\u202f234,5 €", "−20 €", "3 €"), ";"),
    "American": spelled(("1/15/2024", "2/3/2024", "12/25/2024"), ('"$1,234.50"', "($20.00)", "$3")),
    "Chinese": spelled(("2024年1月15日", "2024/2/3", "2024.12.25"), ("0.12345万", "－２０", "3元")),
    "Swiss": spelled(("15 Jan 2024", "3-Feb-24", "December 25 2024"), ("1'234.50", "20-", "3e0"), ";"),
    "padding tabs": CLEAN.replace(",2024", "\t,2024").replace("007", '"007"'),
}


@pytest.mark.parametrize("form", SAME)
def test_gives_the_rows_of_the_clean_file(tmp_path, form):
    table = query(saved(tmp_path, SAME[form]))
    assert (table.columns, table.rows) == (["id", "date", "city", "amount"], ROWS)


def test_a_clean_file_gets_no_notes(tmp_path):
    table = query(saved(tmp_path, CLEAN))
    assert (table.rows, table.caption) == (ROWS, "")


def test_text_is_kept_as_written(tmp_path):
    text = 'k,id,ip\n"two\nlines",110101199003074258,10.100.200.100\n5" disk,1,10.100.200.101\nNA,2,10.100.200.102\n'
    assert query(saved(tmp_path, text)).rows == [
        ["two\nlines", "110101199003074258", "10.100.200.100"],
        ['5" disk', "1", "10.100.200.101"],
        ["NA", "2", "10.100.200.102"],
    ]


def test_months_and_times_of_day(tmp_path):
    table = query(saved(tmp_path, "m,t\n2024.1,2024/1/5 上午12:10\n2024.10,2024/10/5 下午3:00:07\n"))
    assert table.rows == [["2024.1", "2024-01-05 00:10:00"], ["2024.10", "2024-10-05 15:00:07"]]
    assert "is ambiguous" in query(saved(tmp_path, "date,v\n5.1.24,1\n3.2.24,2\n")).caption


@pytest.mark.parametrize("days", [("20240115", "20240203", "20241225"), ("45306", "45325", "45651")])
def test_digits_are_dates_where_the_query_takes_them_for_dates(tmp_path, days):
    path = saved(tmp_path, spelled(days, ("1234.5 kg", "-20 kg", "3kg")))
    sql = "SELECT month(max(date)), sum(amount) FROM data WHERE date > '2024-02-01'"
    assert query(path, sql).rows == [[12, -17]]


@pytest.mark.parametrize(
    ("cells", "sql", "expected"),
    [
        ("90㎡ 120㎡ 75.5㎡", "SELECT max(x), min(x) FROM data", ["120㎡", "75.5㎡"]),
        ("90㎡ 120㎡ 75.5㎡", "SELECT count(*) FROM data WHERE x > 80", [2]),
        ("2024年9月 2024年10月 2024年1月", "SELECT count(*) FROM data WHERE x >= '2024年2月'", [2]),
        ("第9周 第10周 第1周", "SELECT y FROM (SELECT x AS y FROM data) ORDER BY 1 DESC LIMIT 1", ["第10周"]),
        ("Feb-2024 Dec-2023 Apr-2024", "FROM data ORDER BY ALL LIMIT 1", ["Dec-2023"]),
        ("3.1 3.10 3.9", "SELECT count(DISTINCT x) FROM data", [3]),
        ("900 12000 待定 85", "SELECT max(x) FROM data", [12000]),
        ("900 12000 待定 85", "SELECT count(*) FROM data WHERE x = '待定'", [1]),
        ("900 12000 待定 85", "FROM data OFFSET 2 LIMIT 1", ["待定"]),
        ("03/04/2024 05/01/2024", "SELECT count(*) FROM data WHERE x > '2024-01-01'", [2]),
    ],
)
def test_text_that_holds_numbers_keeps_its_form_and_their_order(tmp_path, cells, sql, expected):
    assert query(saved(tmp_path, "\n".join(["x", *cells.split()])), sql).rows == [expected]


@pytest.mark.parametrize(
    ("cells", "sql", "cause"),
    [
        ("950g 1.2kg 80g", "FROM data ORDER BY x", "mixes g and kg"),
        ("9 10 about20 7", "SELECT x FROM data WHERE x > '8'", "such as 'about20'"),
        ("3.1 3.10 3.9", "SELECT max(x) FROM data", r"(?s)point_number.*: 3\.9.*string_split.*: 3\.10"),
        ("03/04/2024 05/01/2024", "SELECT max(x) FROM data", "(?s)day_first.*2024-04-03.*month_first.*2024-05-01"),
        ("3月5日 10月1日", "FROM data WHERE x > '2024-04-01'", "in its own form"),
    ],
)
def test_an_order_that_could_be_wrong_is_refused(tmp_path, cells, sql, cause):
    with pytest.raises(ToolError, match=cause):
        query(saved(tmp_path, "\n".join(["x", *cells.split()])), sql)


def test_labels_that_look_alike_are_merged_or_named(tmp_path):
    path = saved(tmp_path, "k,v\nCafé,1\nCafe\u0301 ,2\ntea,5\nTea,9\n")
    table = query(path, "SELECT k, sum(v) FROM data GROUP BY k ORDER BY 2")
    assert table.rows == [["Café", 3], ["tea", 5], ["Tea", 9]]
    assert "both 'Tea' and 'tea'" in table.caption


@pytest.mark.parametrize(
    ("text", "expected", "note"),
    [
        ('k,v\na,"1,234"\nb,"2,500"\n', 3734, "'1,234' was read as having a thousands separator"),
        ("p;v\n0,5;1.234\n1,5;2.500\n", 3734, "'1.234' was read as having a thousands separator"),
        ('k,v\na,"1,5"\nb,"2,125"\n', 3.625, ""),
        ("k,v\na,0.1\nb,0.2\n", 0.3, ""),
        ("k,v\na,10%\nb,5.5%\n", 0.155, "as fractions"),
        ("k,v\na,7\nb,#REF!\n", 7, "such as '#REF!' are NULL"),
        ("k,v,w\na,1,x\nb,2", 3, ""),
        ("k;v\na;12,-\nb;3,50\n", 15.5, ""),
        ("k,v\na, $   (3.00)\nb, $ -  \n", -3, "such as '$ -' are NULL"),
        ("k,v\na,1.5万元\nb,3000元\n", 18000, ""),
        ("k,v\n#1,\n#2,5\n", 5, ""),
        ("Report date,v\na,1\nReport date,v\nb,2\n", 3, ""),
        ("k,v\na,1,paid late\nb,2\n", 3, ""),
        ('k,v\n"Dell" monitor,1\nb,2\n', 3, ""),
        ("v\n1,5\n2,5\n", 4, ""),
        ("Report\n\nv\n1\n2\n", 3, "Above the table: 'Report'"),
    ],
)
def test_a_sum_says_what_it_rests_on(tmp_path, text, expected, note):
    table = query(saved(tmp_path, text), SUM)
    assert table.rows == [[2, expected]]
    assert note in table.caption


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("k;v\na;1.234\nb;2.500\n", "'1.234' is ambiguous"),
        ("k;v\na;1.5\nb;2,5\n", "mixes decimal points and decimal commas"),
        ("k,v,w\n,absent,absent\na,80,9\nb,7,60\n", "more than one result"),
        ("k,v\na,$1\nb,€2\n", r"mixes \$ and €"),
        ("k,v\na,1\nb,about 2\nc,3\n", "such as 'about 2'"),
        ("k,v\na,1\nb,三百\nc,3\n", "some values are not numbers"),
        ("k,v\na,1\nb,5\nc,about 2\n", "such as 'about 2'"),
        ("k,v\na,1,234\nb,2\n", "Row 2 has more cells than the header"),
        ("k,v,note\na,1,234,\nb,2,x\nc,5,\n", "Row 2 has more cells than the header"),
        ('k,v\n"a,1\nb,2\n', "Line 2 has a quote out of place"),
        ('k,v\na,1\n",2\n",3\n', "Line 3 .* joins several rows"),
        ('k\tv\n"a\t1\nb"\t2\n', "Line 2 .* joins several rows"),
        ("k,v\na,12 CR\nb,3 DR\n", "mixes CR and DR"),
        ("k,v\na,1\nb,2\n\nregion,sum\nN,3\n", "holds several tables"),
        ("", "has no data"),
        (bytes(range(256)), "binary data"),
        ("<html><table>", "holds HTML"),
    ],
)
def test_no_sum_is_given_when_it_could_be_wrong(tmp_path, text, cause):
    with pytest.raises(ToolError, match=cause):
        query(saved(tmp_path, text), SUM)


def test_the_advice_on_ambiguous_columns_works(tmp_path):
    path = saved(tmp_path, "d;v\n01/02/2024;1.234\n03/04/2024;2.500\n")
    readings = "min(day_first(d))::DATE, min(month_first(d))::DATE, sum(point_number(v)), sum(comma_number(v))"
    table = query(path, f"SELECT {readings} FROM data")
    assert table.rows == [["2024-02-01", "2024-01-02", 3.734, 3734]]
    assert "day or month first?" in query(path).caption


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a,1\nb,2\n", ["column1", "column2"]),
        ("k,36,37,38,39\na,5,8,2,1\nb,3,4,9,2\n", ["k", "36", "37", "38", "39"]),
        ("k,2023,2024\na,1,2\nb,3,4\n", ["k", "2023", "2024"]),
        (",v,v\n0,1,2\n1,5,6\n", ["column1", "v", "v_2"]),
        (
            "city,2023,,2024,\n,Q1,Q2,Q1,Q2\na,8,2,3,4\nb,1,5,6,7\n",
            ["city", "2023 Q1", "2023 Q2", "2024 Q1", "2024 Q2"],
        ),
    ],
)
def test_headers(tmp_path, text, columns):
    table = query(saved(tmp_path, text))
    assert (table.columns, len(table.rows)) == (columns, 2)


def test_a_first_row_of_rising_numbers_may_be_the_header(tmp_path):
    with pytest.raises(ToolError, match="more than one result"):
        query(saved(tmp_path, "k,38,40\na,5,8\nb,9,4\n"), "SELECT count(*) FROM data")


def test_a_program_gets_the_title_that_gives_the_unit(cli):
    cli.write("a.csv", "单位：万元\nk,v\na,1\nb,5\n")
    printed = cli("tools", "call", "query_data", "path=a.csv", f"sql={SUM}").stdout
    assert printed.splitlines()[1:] == ["2 | 6", "Note: Above the table: '单位：万元'"]
