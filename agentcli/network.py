"""Which proxy, if any, a request goes through."""

import ipaddress
from urllib.parse import urlsplit

from agentcli.errors import UsageError


def is_loopback(url: str) -> bool:
    name = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost" or name.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_for(url: str) -> str | None:
    if is_loopback(url):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    scheme, _, address = proxy.rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme, scheme)  # desktop proxy tools write socks://
    if scheme not in ("http", "https", "socks5", "socks5h"):
        raise UsageError(
            f"A {scheme}:// proxy is not supported. Set the proxy variable to an http:// or socks5:// one."
        )
    if not is_web_address(f"http://{address}"):
        raise UsageError("The proxy variable holds no address. Write it like http://127.0.0.1:7890.")
    return f"{scheme}://{address}"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
