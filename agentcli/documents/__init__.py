"""The one reader of documents: PDF, Word, PowerPoint, workbooks, HTML and text, each into Markdown."""

import io
import re
import zipfile
from contextlib import suppress
from pathlib import PurePath

from agentcli.documents.outline import Document, Unreadable

__all__ = ["ENDINGS", "VERSION", "Document", "Unreadable", "is_binary_document", "read"]

VERSION = 3  # raise it when the same file is read differently, so that indexes read their files again
_MOST_SCANS = 10  # pages; OCR takes seconds for each

_MARKDOWN = {".md", ".markdown", ".mdx"}
_HTML = {".html", ".htm", ".xhtml"}
_OFFICE = {".docx", ".docm", ".doc", ".pptx", ".pptm", ".ppsx", ".ppt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
ENDINGS = {".pdf", ".txt", ".text", ".rst", ".adoc", ".org", *_MARKDOWN, *_HTML, *_OFFICE}


def is_binary_document(data: bytes, name: str = "") -> bool:
    """Whether it is a PDF or an Office file. Any other document is readable as it is."""
    return _is_pdf(data, name) or _is_office(data, name)


def read(data: bytes, name: str, *, main_text: bool = False, most_scans: int | None = _MOST_SCANS) -> Document:
    """`main_text` leaves out what surrounds a web page's content. Raises only `Unreadable`."""
    from agentcli.documents import text

    ending = _ending(name)
    try:
        if ending == ".pdf" or _is_pdf(data, name):
            from agentcli.documents.pdf import read_pdf

            return read_pdf(data, most_scans)
        if _is_office(data, name):
            from agentcli.documents.office import read_office

            return read_office(data)
        # Many systems export HTML under the name of a workbook or a Word file.
        if ending in _HTML or (ending in _OFFICE and re.search(rb"(?i)<(html|table)", data[:9999].replace(b"\0", b""))):
            from agentcli.documents.html import read_html

            return read_html(data, main_text)
        if ending in _OFFICE and ending != ".xls":  # which is also a name for text with tabs
            raise Unreadable(f"it is damaged, or not a {ending} file")
        return text.read_markdown(data) if ending in _MARKDOWN else text.read_text(data)
    except Unreadable:
        raise
    except ImportError as error:
        raise Unreadable(f"a library is missing or broken ({error}); install agentcli again") from None
    except Exception as error:  # a parser can fail in any way
        raise Unreadable(f"it is damaged ({type(error).__name__}: {error})") from None


def _ending(name: str) -> str:
    return PurePath(name).suffix.lower()


def _is_pdf(data: bytes, name: str) -> bool:
    return data.startswith(b"%PDF-") or (_ending(name) == ".pdf" and b"%PDF-" in data[:1024])


def _is_office(data: bytes, name: str) -> bool:
    if not data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):  # a zip file, and Office's older container
        return False
    if _ending(name) in _OFFICE:
        return True
    with suppress(zipfile.BadZipFile, ValueError, NotImplementedError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return any(re.match("word/document|ppt/presentation|xl/workbook", each) for each in archive.namelist())
    return False
