import datetime
import io

import openpyxl

from support.documents import markdown, paragraph, read, run, slides, word

RAISED = '<w:vertAlign w:val="superscript"/>'


def test_merged_and_blank_cells_keep_their_columns():
    def row(*cells):
        return (
            "<w:tr>"
            + "".join(f"<w:tc><w:tcPr>{how}</w:tcPr>{paragraph(text)}</w:tc>" for text, how in cells)
            + "</w:tr>"
        )

    rows = [
        row(("Post", ""), ("Night", ""), ("Weekend", ""), ("Holiday", "")),
        row(("Guard", '<w:vMerge w:val="restart"/>'), ("80", '<w:gridSpan w:val="2"/>'), ("300", "")),
        row(("", "<w:vMerge/>"), ("", ""), ("50", ""), ("", "")),
    ]
    text = markdown(".docx", word(f"<w:tbl>{''.join(rows)}</w:tbl>"))
    assert text.split("\n")[2:] == ["| Guard | 80 | 80 | 300 |", "| Guard |  | 50 |  |"]


def test_raised_text_and_footnote_marks_never_join_a_number():
    styled, mark = run("2", '<w:rStyle w:val="Up"/>'), '<w:r><w:footnoteReference w:id="7"/></w:r>'
    data = word(
        f"<w:p>{run('10')}{run('3', RAISED)}{run(', 4')}{styled}{run(', 500')}{mark}</w:p>",
        paragraph("Next."),
        styles=f'<w:style w:type="character" w:styleId="Up"><w:rPr>{RAISED}</w:rPr></w:style>',
        footnotes=f'<w:footnote w:id="7">{paragraph("Before tax.")}</w:footnote>',
        header1=paragraph("No. 17"),
    )
    assert markdown(".docx", data) == "Page header: No. 17\n\n10³, 4², 500[^1]\n\n[^1]: Before tax.\n\nNext."


def test_clauses_keep_the_numbers_that_word_shows():
    def level(number, kind, label, start=1):
        values = f'<w:start w:val="{start}"/><w:numFmt w:val="{kind}"/>{"<w:isLgl/>" * (number == 1)}'
        return f'<w:lvl w:ilvl="{number}">{values}<w:lvlText w:val="{label}"/></w:lvl>'

    def clause(depth, style=""):
        numbered = f'<w:pStyle w:val="{style}"/><w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr>'
        return f"<w:p><w:pPr>{numbered}</w:pPr>{run('x')}</w:p>"

    levels = level(0, "chineseCounting", "第%1条", 10) + level(1, "decimal", "%1.%2") + level(2, "lowerRoman", "%3.", 4)
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    data = word(clause(0), clause(1), clause(2), paragraph("-"), clause(0, "1"), clause(1), numbering=numbering)
    assert " ".join(markdown(".docx", data).split()) == "第十条 x 10.1 x iv. x - # 第十一条 x 11.1 x"


def test_filled_form_fields_are_read():
    def field(data):
        begin = f'<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>'
        return f'{begin}<w:r><w:fldChar w:fldCharType="end"/></w:r>'

    ticked = field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>')
    cleared = field('<w:checkBox><w:default w:val="1"/><w:checked w:val="0"/></w:checkBox>')
    city = field('<w:ddList><w:result w:val="1"/><w:listEntry w:val="Rome"/><w:listEntry w:val="Oslo"/></w:ddList>')
    assert markdown(".docx", word(f"<w:p>{ticked}{cleared}{city}</w:p>")) == "[x][ ]Oslo"


def test_slides_are_cited_by_their_place_in_the_show():
    power = '<a:r><a:t>10</a:t></a:r><a:r><a:rPr baseline="30000"/><a:t>3</a:t></a:r>'
    assert read(".pptx", slides(power, "", "<a:r><a:t>End</a:t></a:r>")) == [("slide 1", "10³"), ("slide 3", "End")]


def test_a_workbook_reads_as_it_shows_and_loses_no_row():
    book, data = openpyxl.Workbook(), io.BytesIO()
    sheet = book.active
    for row in (["Rates"], [], ["Day", "Rate"], [datetime.date(2026, 1, 2), 0.125], ["Filtered", "=B4*2"]):
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    sheet["B4"].number_format, sheet.row_dimensions[5].hidden = "0.0%", True
    book.create_sheet("Old").append(["note"])
    book["Old"].sheet_state = "hidden"
    book.save(data)
    rows = "| 2026-01-02 | 12.5% |\n| Filtered | =B4*2 (no saved value) |"
    assert read(".xlsx", data.getvalue()) == [
        ("Sheet", f"| Rates |  |\n| Day | Rate |\n|---|---|\n{rows}"),
        ("Old (hidden)", "note"),
    ]


def test_each_table_of_a_sheet_keeps_its_own_header():
    book, data = openpyxl.Workbook(), io.BytesIO()
    top = [["Made by", "Li"], ["City", "Q1", "Q2", "Q3"], ["Oslo", 1, 2, 3], [], ["South"], ["Rome", 4, 5, 6], []]
    for row in [*top, ["Name", "Age"], *([f"Person {n}", n] for n in range(100))]:
        book.active.append(row)
    book.save(data)
    first, *rest = [text for _, text in read(".xlsx", data.getvalue())]
    assert "| Q3 |\n|---|" in first and "| Rome | 4 | 5 | 6 |" in first
    assert rest and all(text.startswith("| Name | Age |\n|---|---|\n") for text in rest)
