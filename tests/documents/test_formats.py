import random
import sys

import pytest

from agentcli.documents import Unreadable
from agentcli.knowledge.passages import pieces
from support.documents import markdown, paragraph, pdf, read, word, zipped


def test_markdown_is_cited_by_its_real_headings():
    text = "---\ntitle: x\n---\n# A\n## B\nb\n```\n# comment\n```\n\nC\n---\nc\n## Only a heading\n# D\nd"
    assert read(".md", text) == [
        ("line 1", "---\ntitle: x\n---"),
        ("A > B", "b\n```\n# comment\n```"),
        ("A > C", "c"),
        ("A > Only a heading", "Only a heading"),
        ("D", "d"),
    ]


@pytest.mark.parametrize("ending", [".md", ".txt", ".html"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
def test_a_file_as_windows_saves_it(ending, encoding):
    text = "# 休假制度\n\n<p>全职员工每年享有十五天带薪年假。</p>\n"
    assert read(ending, text.replace("\n", "\r\n").encode(encoding)) == read(ending, text) != []


def test_text_is_cited_by_line():
    lines = [f"Line {n} says something." if n % 7 else "" for n in range(1, 300)]
    found = read(".txt", "\n".join(lines))
    assert len(found) > 5
    assert all(text.startswith(place.capitalize() + " ") for place, text in found)


def test_html_gives_what_the_page_shows():
    page = """<title>Guide</title><style>p {}</style><nav><h2>Menu</h2>Home</nav><h1>Guide</h1>
        <h2>Fees &amp; <b>rates</b></h2><p>One<script>no()</script>
        two<p>Th<i>ree</i><table><tr><td>A<td>1<tr><td>B<td>2</table><h2>Unclosed"""
    assert read(".html", page) == [
        ("Guide > Fees & rates", "One two\n\nThree\n\n| A | 1 |\n|---|---|\n| B | 2 |"),
        ("Guide > Unclosed", "Unclosed"),
    ]


def test_a_pdf_is_cited_by_page_even_where_a_line_overruns_it():
    long = "wide " * 40 + "end"
    assert read(".pdf", pdf(long, "", "机房的门禁")) == [("page 1", long), ("page 3", "机房的门禁")]


def test_word_gives_tables_and_accepted_changes_once():
    tracked = "<w:p><w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>20</w:t></w:r></w:ins></w:p>"
    table = f"<w:tbl><w:tr><w:tc>{paragraph('A')}</w:tc><w:tc>{paragraph('1')}</w:tc></w:tr></w:tbl>"
    boxed = f"<w:drawing><w:txbxContent>{paragraph('boxed')}</w:txbxContent></w:drawing>"
    choices = f'<mc:Choice Requires="w">{boxed}</mc:Choice><mc:Fallback>{boxed}</mc:Fallback>'
    box = f"<w:p><w:r><mc:AlternateContent>{choices}</mc:AlternateContent></w:r></w:p>"
    data = word(paragraph("设备", "1"), f"<w:sdt><w:sdtContent>{tracked}</w:sdtContent></w:sdt>", table, box)
    assert read(".docx", data) == [("设备", "20\n\n| A | 1 |\n|---|---|\n\nboxed")]


@pytest.mark.parametrize(
    ("ending", "data", "reason"),
    [
        (".pdf", b"junk", "damaged"),
        (".pptx", zipped({"a.txt": "other"}), "not a Word, PowerPoint or Excel"),
        (".xlsx", b"junk", "damaged"),
        (".docx", word(paragraph("cut"))[:-30], "damaged"),
        (".doc", b"\xd0\xcf\x11\xe0", "save it as a plain .docx"),
        (".txt", bytes(range(256)) * 4, "not text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_says_why(ending, data, reason):
    with pytest.raises(Unreadable, match=reason):
        read(ending, data)


@pytest.mark.parametrize("seed", range(20))
def test_cutting_loses_nothing_and_keeps_pieces_short(seed):
    choose = random.Random(seed)
    parts = choose.sample(["word", " ", "\n", "\n\n", ". ", "。", "汉字", "😀", "x" * 700, "|", "\n|-|\n"], 5)
    text = "".join(choose.choices(parts, k=1500))
    assert "".join(pieces(text)) == text
    assert all(0 < len(piece.encode()) <= 1000 for piece in pieces(text))


def test_a_menu_that_is_never_closed_hides_nothing():
    assert ("Leave", "15 days") in read(".html", "<div><nav><a>Home</a></div><h1>Leave</h1><p>15 days</p>")


def test_html_tables_lists_fields_and_raised_text():
    page = """<table><tr><th rowspan=2>Post<th colspan=2>Pay<tr><th>Day<th>Night<tr><td>Guard<td><td>a|b</table>
        <ol start=3><li><p>10<sup>3</sup> m</p><ul><li>500<a href=#n><sup>a</sup></a></ul><li><del>5</del>6</ol>
        <p><input value=Ada><input type=checkbox checked><input type=hidden value=no><select><option>A<option selected>B
        </select></p><pre>if a:\n    b</pre></body></html>last"""
    assert markdown(".html", page).split("\n\n") == [
        "| Post | Pay | Pay |\n| Post | Day | Night |\n|---|---|---|\n| Guard |  | a\\|b |",
        "3. 10³ m", "  - 500^(a)", "4. ~~5~~6", "Ada [x] B", "```\nif a:\n    b\n```", "last",
    ]  # fmt: skip


def test_tags_that_are_never_closed_hide_nothing():
    assert markdown(".html", "<div><font>word " * 600 + "end").endswith("word end")


def test_a_page_is_read_in_the_encoding_that_it_declares():
    assert markdown(".html", '<meta charset="big5"><p>金額'.encode("big5")) == "金額"
    assert markdown(".html", '<meta charset="big5"><p>金額') == "金額"


def test_the_main_text_leaves_out_menus_unless_they_are_all_there_is():
    links = "<ul>" + "<li><a href=/>Link</a>" * 3 + "</ul>"
    assert markdown(".html", f"{links}<p>The story.</p><footer>Legal</footer>", main_text=True) == "The story."
    assert markdown(".html", "Banner<main>Story<aside>Note</aside></main>", main_text=True) == "Story\n\nNote"
    assert markdown(".html", links, main_text=True).count("Link") == 3


@pytest.mark.parametrize("ending", [".md", ".html", ".xls"])
def test_each_passage_of_a_long_table_has_its_header_and_whole_rows(ending):
    rows = [("City", "Limit"), *((f"City {n}. It is far。Go by air", f"{n}00") for n in range(90))]
    lines = [f"| {city} | {limit} |" for city, limit in rows]
    page = "<table>" + "".join(f"<tr><td>{city}<td>{limit}" for city, limit in rows)
    found = read(ending, "\n".join([lines[0], "|---|---|", *lines[1:]]) if ending == ".md" else page)
    assert len(found) > 3 and all(text.startswith("| City | Limit |\n|---|---|\n") for _, text in found)
    assert [line for _, text in found for line in text.split("\n")[2:]] == lines[1:]


def test_a_missing_library_is_not_blamed_on_the_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "agentcli.documents.office", None)
    with pytest.raises(Unreadable, match="install agentcli again"):
        read(".docx", word(paragraph("fine")))
