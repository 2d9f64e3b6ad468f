"""read_file, @path and index use the one reader."""

from agentcli.documents import ocr
from support.documents import at, drawn_pdf, index, library, paragraph, pdf, picture, slides, word
from support.gate import Tools
from support.model import say

FILES = {
    "a.pdf": pdf("Budget 4417"),
    "b.docx": word(paragraph("Budget 4417")),
    "c.pptx": slides("<a:r><a:t>Budget 4417</a:t></a:r>"),
    "no ending": word(paragraph("Budget 4417")),
}
UNCLEAR = "金額".encode("gbk")


def test_read_file_reads_documents_but_shows_html_as_it_is(here):
    with Tools() as tools:
        for name, data in FILES.items():
            (here.folder / name).write_bytes(data)
            assert (
                tools("read_file", path=name).text.replace("[Page 1]", "").replace("[Slide 1]", "").strip()
                == "Budget 4417"
            )
        (here.folder / "no ending").write_bytes(word(paragraph("Changed")))
        assert tools("read_file", path="no ending").text == "Changed\n"
        (here.folder / "cut.docx").write_bytes(FILES["b.docx"][:-30])
        assert "Cannot read cut.docx: it is damaged" in tools("read_file", path="cut.docx").text
        here.write("a.html", "<p>source</p>")
        assert tools("read_file", path="a.html").text == "<p>source</p>"


def test_attached_documents_are_read_and_a_guess_is_told_to_both(cli, model):
    for name, data in (FILES | {"d.txt": UNCLEAR, "cut.pdf": b"%PDF-1.4"}).items():
        (cli.folder / name).write_bytes(data)
    model.script(say("ok"))
    assert "d.txt: The encoding is a guess" in cli("ask", "@a.pdf @b.docx @c.pptx @d.txt").stderr
    sent = str(model.requests[0]["messages"][-1])
    assert sent.count("Budget 4417") == 3 and "%PDF" not in sent and "The encoding is a guess" in sent
    assert "Cannot read cut.pdf: it is damaged" in cli("ask", "@cut.pdf", code=2).stderr


def test_the_index_and_a_search_say_what_is_unread_or_a_guess(here, monkeypatch):
    monkeypatch.setattr(ocr, "is_installed", lambda: False)
    files = {
        "a.txt": b"zebra " + UNCLEAR,
        "b.pdf": drawn_pdf(at(50, 700, "Cover"), picture()),
        "c.pdf": drawn_pdf(picture()),
    }
    for name, data in files.items():
        (here.folder / name).write_bytes(data)
    for report in (index(here.folder), index(here.folder)):
        assert [(path.name, note[:20]) for path, note in report.notes] == [
            ("a.txt", "The encoding is a gu"),
            ("b.pdf", "Unread: the scan or "),
        ]
    notes = " ".join(library().search("zebra", 5).notes)
    assert all(words in notes for words in ("a.txt: The encoding", "b.pdf: Unread", "Skipped c.pdf: it is a scan"))
    assert "a.txt" not in " ".join(library().search("cover", 5).notes)
