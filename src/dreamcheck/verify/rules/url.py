"""Testing links to the web. Only hosts that the user has listed are ever contacted."""

import http.client
import re
import urllib.error
import urllib.request
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from dreamcheck import paths
from dreamcheck.errors import DreamcheckError, Notices
from dreamcheck.notes.note import Note
from dreamcheck.redact import MARK
from dreamcheck.text import count
from dreamcheck.verify.findings import Finding

_URL = re.compile(r"""https?://(?:[^\s<>()\[\]`"'*|]|\([^\s()]*\)|\[REDACTED:[\w-]+\])+""")
_SECONDS, _REDIRECTS, _AT_ONCE = 10, 5, 4


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """They are followed by hand, since one may lead to a host that is not listed."""

    def redirect_request(self, *args: Any, **options: Any) -> None:
        return None


def _is_listed(url: str, hosts: list[str]) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_plain = parts.scheme in ("http", "https") and "@" not in parts.netloc
    return is_plain and any(fnmatchcase(parts.hostname or "", host.lower()) for host in hosts)


def _ask(url: str, method: str) -> tuple[int, str]:
    """The status, and where a redirect leads."""
    request = urllib.request.Request(
        quote(url, safe="%/:=&?~+!$,;'@()*[]"), headers={"User-Agent": "dreamcheck"}, method=method
    )
    try:
        with urllib.request.build_opener(_NoRedirects).open(request, timeout=_SECONDS) as reply:
            return reply.status, ""
    except urllib.error.HTTPError as reply:
        with reply:
            return reply.code, reply.headers.get("Location", "")


def _status(url: str, hosts: list[str]) -> int | str:
    """The final status, or why there is none."""
    try:
        for _ in range(_REDIRECTS):
            status, location = _ask(url, "HEAD")
            if status >= 400:  # Some servers refuse HEAD for pages that they have.
                status, location = _ask(url, "GET")
            if not (300 <= status < 400 and location):
                return status
            url = urljoin(url, location)
            if not _is_listed(url, hosts):
                return "it redirects to a host that is not listed"
    except (OSError, ValueError, http.client.HTTPException) as error:
        return str(getattr(error, "reason", error))
    return "it redirects too often"


def findings(notes: list[Note], hosts: list[str], notices: Notices) -> list[Finding]:
    if not hosts:
        raise DreamcheckError(
            '--urls contacts only hosts that you list; put url_hosts = ["example.org"] under [check] in'
            f" {paths.settings_file()}"
        )
    places = defaultdict(list)
    for note in notes:
        for block in (block for block in note.blocks if block.kind != "code"):
            for match in _URL.finditer(block.text):
                written = match[0].rstrip(".,;:!?")
                if MARK not in written and not re.search(r"[{$<*]|/:", block.text[match.start() : match.end() + 1]):
                    places[urldefrag(written).url if _is_listed(written, hosts) else ""].append(
                        (note.path, block.line + block.text.count("\n", 0, match.start()), written)
                    )
    if unlisted := places.pop("", None):
        notices.add(f"{count(len(unlisted), 'link')} to hosts that are not in check.url_hosts went untested")
    found = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        for url, status in zip(places, pool.map(lambda url: _status(url, hosts), places), strict=True):
            if status in (404, 410):
                found += [Finding.at("dead_url", *place, f"the server answers {status}") for place in places[url]]
            elif isinstance(status, str) or status >= 400:
                notices.add(f"could not tell whether {url} is live: {status}")
    return found
