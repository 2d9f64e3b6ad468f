"""Fetches a page. Nothing goes to a private address, or to a URL that the model made up, until the user agrees."""

from __future__ import annotations

import string
from contextlib import suppress
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from agentcli.plugin import Code, Context, ToolError, decode, is_binary_document, read_document

from . import _addresses, _http

if TYPE_CHECKING:
    import httpx2

_MOST_REDIRECTS = 8
_TEXT_TYPES = ("text/", "html", "xml", "json", "javascript", "yaml", "toml")


class _TurnedPrivate(Exception):
    """The name led elsewhere when we connected than when we looked it up."""


def read(ctx: Context, given: str) -> str:
    given = given.strip().strip("<>")
    url = _parse(given if "://" in given else f"https://{given}")
    # This comes before any look-up, as a host's name can carry data out too.
    if not _was_seen(ctx, given, url):
        _ask(ctx, url, "The model wrote this URL itself, and a URL can carry data out.", f"any URL at {_origin(url)}")
    allowed: set[str] = set()
    for _ in range(_MOST_REDIRECTS + 1):
        response, body = _get(ctx, url, allowed)
        if not response.has_redirect_location:
            _http.check_status(response, url.host)
            return f"Source: {url.copy_with(userinfo=b'')}\n{_main_text(response, body)}"
        url = _parse(response.headers["Location"], url)
    raise ToolError(f"The page redirects more than {_MOST_REDIRECTS} times.")


def _parse(text: str, base: httpx2.URL | None = None) -> httpx2.URL:
    import httpx2

    with suppress(httpx2.InvalidURL, ValueError):
        url = base.join(text) if base else httpx2.URL(text)
        if url.scheme in ("http", "https") and url.host and 0 < (url.port or 1) < 65536:
            return url.copy_with(fragment=None)
    raise ToolError(f"{'The page redirects to what' if base else 'That'} is not an http:// or https:// URL.")


def _was_seen(ctx: Context, given: str, url: httpx2.URL) -> bool:
    """People leave out the scheme, and models add or drop a last slash or percent-encoding."""
    spellings = {given.partition("#")[0], str(url)}
    # Encoding only some letters would spell out data, so the decoded form counts only if the encoding is the usual one.
    if quote(decoded := unquote(str(url)), safe=string.punctuation) == str(url):
        spellings.add(decoded)
    return any(ctx.has_seen(each.split("://", 1)[-1].removesuffix("/")) for each in spellings)


def _host(url: httpx2.URL) -> str:
    return url.raw_host.decode("ascii")


def _origin(url: httpx2.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode('ascii')}"


def _is_private(ctx: Context, host: str) -> bool:
    try:
        return _addresses.is_private(host, ctx.config["public_networks"])
    except ValueError as error:
        raise ToolError(f"public_networks in [tools.web]: {error}.") from None


def _ask(ctx: Context, url: httpx2.URL, reason: str, pattern: str) -> None:
    ctx.approve(reason, Code(str(url)), pattern)


def _get(ctx: Context, url: httpx2.URL, allowed: set[str]) -> _http.Reply:
    """`allowed` holds the private origins that the user has agreed to during this call."""
    host, origin = _host(url), _origin(url)

    def ask() -> None:
        _ask(ctx, url, f"{host} is on this machine or a private network.", f"the private address {origin}")
        allowed.add(origin)

    def on_connect(address: str) -> None:
        if origin not in allowed and _is_private(ctx, address):
            raise _TurnedPrivate

    if origin not in allowed and (
        _is_private(ctx, host) or any(_is_private(ctx, address) for address in _addresses.resolve(host))
    ):
        ask()
    try:
        return _http.get(ctx, url, url.host, on_connect)
    except _TurnedPrivate:
        ask()
        return _http.get(ctx, url, url.host)


def _main_text(response: httpx2.Response, body: bytes) -> str:
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    name, is_document = response.url.path.rpartition("/")[2], is_binary_document(body, response.url.path)
    if kind and not is_document and not any(word in kind for word in _TEXT_TYPES):
        raise ToolError(f"That is a file of type {kind}, not a page of text or a document.")
    if not is_document and (charset := response.charset_encoding):
        with suppress(LookupError, UnicodeError):  # pages that say GB2312 are written in its superset
            body = body.decode("gb18030" if charset.lower() in ("gb2312", "gbk") else charset).encode()
    notes: list[str] = []
    if is_document:
        text = read_document(body, name or "the file", notes.append)
    elif "html" in kind or (not kind and body.lstrip().startswith(b"<")):
        text = read_document(body, "page.html", notes.append, main_text=True)
    else:
        text = decode(body, notes.append)
    if not text.strip():
        raise ToolError("The page has no readable text. It may need JavaScript. Try another source.")
    return "".join(f"[{note}]\n" for note in notes) + text.strip()  # first, since a long result is cut
