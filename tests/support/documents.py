"""Builds small PDF, Word and PowerPoint files, and reads, indexes and searches in the test's own process."""

import io
import zipfile

from agentcli import documents
from agentcli.config.settings import load
from agentcli.knowledge.index import Index
from agentcli.knowledge.passages import passages
from agentcli.knowledge.search import Library
from agentcli.knowledge.update import Updater

OFFICE = "http://schemas.openxmlformats.org"
W = f'xmlns:w="{OFFICE}/wordprocessingml/2006/main" xmlns:mc="{OFFICE}/markup-compatibility/2006"'


def pdf(*pages):
    return drawn_pdf(
        *("".join(at(50, 700 - 15 * n, line) for n, line in enumerate(page.splitlines())) for page in pages)
    )


def at(x, y, text, size=12):
    """Draws text. Latin characters are half as wide as they are high."""
    return f"BT /F {size} Tf {x} {y} Td <{text.encode('utf-16-be').hex()}> Tj ET "


def picture(pixels=b"\x80", width=1):
    """Draws grey pixels over much of the page."""
    size = f"/W {width} /H {len(pixels) // width}"
    return f"q 500 0 0 250 50 400 cm BI {size} /BPC 8 /CS /G /F /AHx ID {pixels.hex()}> EI Q "


def drawn_pdf(*pages, fields=(), turn=0):
    """Its font is a Chinese one that every reader knows by name, so nothing is embedded."""
    system = "/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>"
    descriptor = "/FontDescriptor<</Type/FontDescriptor/FontName/STSong-Light/Flags 6/Ascent 800/Descent -200>>"
    glyphs = f"<</Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light/W[1 95 500]{system}{descriptor}>>"
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    widgets = " ".join(f"{4 + 2 * len(pages) + n} 0 R" for n in range(len(fields)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{f'/AcroForm<</Fields[{widgets}]>>' * bool(fields)}>>",
        f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>",
        f"<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[{glyphs}]>>",
    ]
    for n, stream in enumerate(pages):
        objects += [f"<</Type/Page/Parent 2 0 R/Rotate {turn}/Annots[{widgets}]/Contents {5 + 2 * n} 0 R>>"]
        objects += [f"<</Length {len(stream)}>>stream\n{stream}\nendstream"]
    objects += [f"<</Type/Annot/Subtype/Widget/T(field{n}){field}>>" for n, field in enumerate(fields)]
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF".encode()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(text, style=""):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{run(text)}</w:p>'


def word(*body, **parts):
    """The style "1" is the first heading, as Chinese editions of Word name it. `parts` are such as `footnotes`."""
    heading = '<w:style w:type="paragraph" w:styleId="1"><w:name w:val="heading 1"/></w:style>'
    parts |= {"styles": heading + parts.get("styles", ""), "document": f"<w:body>{''.join(body)}</w:body>"}
    return zipped({f"word/{name}.xml": f"<w:{name} {W}>{xml}</w:{name}>" for name, xml in parts.items()})


def slides(*pages):
    """Each slide is the runs of one text box."""
    spaces = f'xmlns:p="{OFFICE}/presentationml/2006/main" xmlns:a="{OFFICE}/drawingml/2006/main"'
    relations = f"{OFFICE}/officeDocument/2006/relationships"
    ids = "".join(f'<p:sldId id="{256 + n}" r:id="r{n}"/>' for n in range(len(pages)))
    links = "".join(
        f'<Relationship Id="r{n}" Type="{relations}/slide" Target="slides/{9 - n}.xml"/>' for n in range(len(pages))
    )
    ids, package = f'<p:sldIdLst xmlns:r="{relations}">{ids}</p:sldIdLst>', f"{OFFICE}/package/2006/relationships"
    parts = {
        "ppt/presentation.xml": f"<p:presentation {spaces}>{ids}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": f'<Relationships xmlns="{package}">{links}</Relationships>',
    }
    for n, runs in enumerate(pages):
        shape = f"<p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
        parts[f"ppt/slides/{9 - n}.xml"] = f"<p:sld {spaces}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:sld>"
    return zipped(parts)


def zipped(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return data.getvalue()


def read(ending, data):
    """The place and text of each passage."""
    document = documents.read(data.encode() if isinstance(data, str) else data, f"name{ending}")
    return [(each.place, each.text) for each in passages("name", document.sections())]


def markdown(ending, data, **options):
    return documents.read(data.encode() if isinstance(data, str) else data, f"name{ending}", **options).markdown()


def ignore(_):
    pass


def index(folder, model=""):
    """The report of indexing a folder from the working folder."""
    settings, stored = load(), Index.default()
    root = stored.add_root(folder, model, settings.folder)
    report = Updater(stored, settings.secrets, lambda _: True).update(root, ignore)
    if model:
        from agentcli.knowledge.embeddings.vectors import embed_missing

        embed_missing(stored, root, settings, ignore)
    stored.close()
    return report


def library():
    return Library(load(), lambda _: True)


def found(query, limit=5, within=None):
    """The names of the files that a search gives, the best first."""
    return [each.path.name for each in (within or library()).search(query, limit).excerpts]
