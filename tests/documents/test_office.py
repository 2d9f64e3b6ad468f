import datetime
import io
import zipfile

import openpyxl
import xlwt
from openpyxl.comments import Comment

from support.documents import OFFICE, markdown, paragraph, read, run, slides, word, zipped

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


def test_an_old_workbook_loses_nothing_hidden():
    book, data = xlwt.Workbook(), io.BytesIO()
    sheet, old = book.add_sheet("Pay"), book.add_sheet("Old")
    for number, row in enumerate([["Name", "Bonus", "Pay"], ["Ann", 5, 70], ["Bo", 6, 80]]):
        for at, value in enumerate(row):
            sheet.write(number, at, value)
    old.write(0, 0, "note")
    sheet.row(1).hidden = sheet.col(1).hidden = old.visibility = 1
    book.save(data)
    rows = "| Name | Bonus | Pay |\n|---|---|---|\n| Ann | 5 | 70 |\n| Bo | 6 | 80 |"
    assert read(".xls", data.getvalue()) == [("Pay", rows), ("Old", "note")]


def test_an_open_document_sheet_keeps_hidden_rows_and_comments():
    def row(name, value, hidden="", note=""):
        cells = '<table:table-cell office:value-type="string">{}<text:p>{}</text:p></table:table-cell>'
        number = f'<table:table-cell office:value-type="float" office:value="{value}">{note}<text:p>{value}</text:p>'
        return f"<table:table-row {hidden}>{cells.format('', name)}{number}</table:table-cell></table:table-row>"

    note = "<office:annotation><text:p>Before tax</text:p></office:annotation>"
    rows = row("Ann", 70, 'table:visibility="collapse"') + row("Bo", 80, 'table:visibility="filter"', note)
    spaces = (f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("table", "office", "text"))
    body = f'<office:spreadsheet><table:table table:name="Pay">{rows}</table:table></office:spreadsheet>'
    content = f"<office:document-content {' '.join(spaces)}><office:body>{body}</office:body></office:document-content>"
    text = markdown(
        ".ods", zipped({"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "content.xml": content})
    )
    assert "| Ann | 70 |" in text and "| Bo | 80 [Comment: Before tax] |" in text


def with_comments(data, part, target, comments):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    link = f'<Relationship Id="c" Type="{OFFICE}/officeDocument/2006/relationships/comments" Target="{target}"/>'
    links = f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{link}</Relationships>'
    return zipped(parts | {"{}/_rels/{}.rels".format(*part.rsplit("/", 1)): links} | comments)


def test_comments_are_read_and_never_join_a_number():
    data = word(
        f'<w:p>{run("Pay 500")}<w:r><w:commentReference w:id="4"/></w:r>{run(" a day.")}</w:p>',
        comments=f'<w:comment w:id="4">{paragraph("600")}{paragraph("from May")}</w:comment>',
    )
    data = with_comments(data, "word/document.xml", "comments.xml", {})
    assert markdown(".docx", data) == "Pay 500 [Comment: 600 from May] a day."

    comments = {"ppt/comments/c.xml": '<cmLst xmlns="urn:p"><cm idx="1"><text>Too low</text></cm></cmLst>'}
    data = with_comments(slides("<a:r><a:t>500</a:t></a:r>"), "ppt/slides/9.xml", "../comments/c.xml", comments)
    assert read(".pptx", data) == [("slide 1", "500\n\n[Comment: Too low]")]

    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Pay", 500])
    book.active["B1"].comment = Comment("Before tax", "")
    book.save(file)
    text = markdown(".xlsx", file.getvalue())
    assert "| Pay | 500 |" in text and "[Comment on B1: Before tax]" in text
