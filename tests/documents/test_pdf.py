import re

import pypdfium2
import pytest

from agentcli import documents
from agentcli.documents import ocr
from support.documents import at, drawn_pdf, found, index, library, markdown, picture, read

ROWS = [["Post", "Hotel", "Taxi", "Phone"], ["Head", "800", "300", "200"], ["Intern", "", "", "50"]]
TABLE = "| Post | Hotel | Taxi | Phone |\n|---|---|---|---|\n| Head | 800 | 300 | 200 |\n| Intern |  |  | 50 |"


def cells(rows, top=700, right=False):
    """Columns are 100 wide and rows 20 high. With `right`, figures stand at the right."""
    return "".join(
        at(55 + 100 * x + (90 - 6 * len(text)) * (right and text.isdigit()), top - 15 - 20 * y, text)
        for y, row in enumerate(rows)
        for x, text in enumerate(row)
        if text
    )


def frame(x, y, width=1, height=1, top=700):
    return f"{50 + 100 * x} {top - 20 * (y + height)} {100 * width} {20 * height} re S "


def grid(rows, top=700):
    return "".join(frame(x, y, top=top) for y in range(rows) for x in range(4))


def text(*pages, **options):
    return markdown(".pdf", drawn_pdf(*pages, **options)).removeprefix("[Page 1]\n\n")


RULES = {
    "none": "",
    "grid": grid(3),
    "columns only": "".join(frame(x, 0) + frame(x, 1, height=2) for x in range(4)),
    "rows only": "".join(frame(0, y, width=4) for y in range(3)),
    "thin shapes, open sides": "".join(f"50 {700 - 20 * n} 400 0.5 re f " for n in range(4))
    + "".join(f"{50 + 100 * n} 640 0.5 60 re f " for n in (1, 2, 3)),
}


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize("right", [False, True])
def test_a_blank_cell_moves_no_value(rules, right):
    page = at(50, 740, "Above") + RULES[rules] + cells(ROWS, right=right) + at(50, 600, "Below")
    assert text(page) == f"Above\n\n{TABLE}\n\nBelow"


def test_a_page_on_its_side_and_a_watermark():
    assert text(f"0 1 -1 0 750 0 cm {grid(3)}{cells(ROWS)}", turn=90) == TABLE
    assert text(f"{grid(3)}{cells(ROWS)} .7 .7 -.7 .7 160 645 cm {at(0, 0, 'DRAFT')}") == f"{TABLE}\n\nDRAFT"


def test_merged_cells_hold_their_value_wherever_they_reach():
    rules = (
        grid(1) + frame(0, 1, height=2) + frame(1, 1, width=2) + frame(3, 1) + "".join(frame(x, 2) for x in (1, 2, 3))
    )
    page = rules + cells([ROWS[0], ["Guard", "80", "", "300"], ["", "1", "2", "3"]])
    assert text(page).split("\n")[2:] == ["| Guard | 80 | 80 | 300 |", "| Guard | 1 | 2 | 3 |"]


def test_a_cell_may_wrap_where_there_are_no_rules():
    wrapped = (
        at(55, 665, "Head of") + at(55, 652, "sales") + at(255, 665, "300") + at(55, 632, "Intern") + at(355, 632, "5")
    )
    assert text(cells(ROWS[:1]) + wrapped).split("\n")[2:] == ["| Head of sales |  | 300 |  |", "| Intern |  |  | 5 |"]


@pytest.mark.parametrize("is_ruled", [False, True])
def test_a_table_that_goes_on_gets_its_header_again_and_another_table_does_not(is_ruled):
    first = grid(3, 120) * is_ruled + cells(ROWS, 120) + at(280, 15, "- 1 -")
    more, footer = [["Clerk", "1", "2", "3"], ["Cook", "4", "", "6"]], at(280, 15, "- 2 -")
    second = grid(2) * is_ruled + cells(more) + footer
    assert read(".pdf", drawn_pdf(first, second))[1][1].startswith(
        "| Post | Hotel | Taxi | Phone |\n|---|---|---|---|\n| Clerk"
    )
    assert text(first, at(50, 750, "Next year") + second).count("Post") == 1
    assert text(first, grid(2) * is_ruled + cells([list("ABCD"), more[0]]) + footer).count("Post") == 1


def test_prose_is_no_table():
    columns = "".join(
        at(x, 700 - 14 * n, f"{side} line {n}") for x, side in ((50, "a"), (220, "b"), (400, "c")) for n in range(8)
    )
    assert text(columns).split("\n") == [f"{side} line {n}" for side in "abc" for n in range(8)]
    justified = (
        at(50, 700, "Few")
        + at(85, 700, "words")
        + at(130, 700, "here")
        + at(50, 686, "andlongerones")
        + at(140, 686, "so")
    )
    assert text(justified) == "Few  words  here\nandlongerones  so"


def test_a_raised_mark_never_joins_a_number():
    page = (
        at(50, 700, "500") + at(68, 704, "1", 8) + at(76, 700, "yuan") + at(50, 104, "1", 8) + at(54, 100, "20 is tax")
    )
    assert text(page) == "500¹ yuan\n¹20 is tax"


def test_filled_fields_stand_beside_their_labels():
    fields = [
        "/FT/Btn/V/Yes/AS/Yes/AP<</N<</Yes 5 0 R>>>>/Rect[110 680 122 692]",
        f"/FT/Tx/V<feff{'张三'.encode('utf-16-be').hex()}>/Rect[110 697 200 712]",
    ]
    assert text(at(50, 700, "Name") + at(50, 682, "Insured"), fields=fields) == "Name  张三\nInsured  [x]"


def test_without_ocr_each_scanned_page_is_named(monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    stamped, searchable = picture() + at(400, 20, "Scanned by X"), f"{picture()} 3 Tr {at(50, 500, 'Found')}"
    document = documents.read(drawn_pdf(at(50, 700, "Cover"), picture(), stamped, "", searchable, picture()), "a.pdf")
    assert "pages 2-3, 6." in document.notes[0] and "agentcli[ocr]" in document.notes[0]
    with pytest.raises(documents.Unreadable, match=r"page 1 stayed unread.*agentcli\[ocr\]"):
        documents.read(drawn_pdf(picture()), "a.pdf")


@pytest.mark.slow
@pytest.mark.skipif(not ocr.is_installed(), reason="needs the ocr extra")
def test_ocr_reads_a_scanned_table_once_it_is_installed(here, monkeypatch):
    drawn = drawn_pdf(cells(ROWS)).replace(
        b"/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H", b"/Subtype/Type1/BaseFont/Helvetica"
    )
    page = pypdfium2.PdfDocument(re.sub(rb"00(?=[2-7]\w(00[2-7]\w)*>)", b"  ", drawn))[0]  # a font that needs no file
    pixels = page.render(2, crop=(0, 500, 100, 50), grayscale=True).to_numpy()
    scan = drawn_pdf(at(50, 700, "Cover"), picture(pixels.tobytes(), pixels.shape[1]))
    assert documents.read(scan, "a.pdf", most_scans=0).notes[0].endswith("`agentcli index` reads them all.")
    (here.folder / "scan.pdf").write_bytes(scan)
    with monkeypatch.context() as patch:
        patch.setattr(ocr, "is_installed", lambda: False)
        assert "Unread" in index(here.folder).notes[0][1] and found("intern") == []
    assert "OCR read page 2" in index(here.folder).notes[0][1]
    assert library().search("intern", 1).excerpts[0].text == TABLE
