"""Checks links to the web. Only hosts that the user has listed are ever contacted."""

import re
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from urllib.parse import quote, urldefrag, urljoin, urlsplit

from dreamcheck import paths
from dreamcheck.errors import DreamcheckError
from dreamcheck.notes.note import Note
from dreamcheck.redact import MARK
from dreamcheck.repo.view import RepoView
from dreamcheck.text import count
from dreamcheck.verify.rules.base import Kind, Problem, Rule

_URL = re.compile(r"""https?://(?:[^\s<>()\[\]`"'*|]|\([^\s()]*\)|\[REDACTED:[\w-]+\])+""")
_TEMPLATE = re.compile(r"[{$<*]|/:")  # `https://host/users/{id}` and `https://host/:id` are not pages.
_TIMEOUT_S, _MAX_REDIRECTS, _THREADS = 10, 5, 4


def _is_listed(url: str, hosts: list[str]) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_plain = parts.scheme in ("http", "https") and "@" not in parts.netloc
    return is_plain and any(fnmatchcase(parts.hostname or "", host.lower()) for host in hosts)


def _request(url: str, method: str) -> tuple[int, str]:
    """Returns the status, and where a redirect leads. It follows none, since that host may not be listed."""
    from urllib import request  # It is slow to import, and few checks go online.

    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler, request.HTTPHandler, request.HTTPSHandler, request.UnknownHandler):
        opener.add_handler(handler())
    opener.addheaders = [("User-Agent", "dreamcheck")]
    escaped = quote(url, safe="%/:=&?~+!$,;'@()*[]")
    with opener.open(request.Request(escaped, method=method), timeout=_TIMEOUT_S) as reply:
        return reply.status, reply.headers.get("Location", "")


def _status(url: str, hosts: list[str]) -> int | str:
    """Returns the status after redirects, or the reason why there is none."""
    from http.client import HTTPException

    try:
        for _ in range(_MAX_REDIRECTS):
            status, location = _request(url, "HEAD")
            if status >= 400:  # Some servers refuse HEAD for pages that they have.
                status, location = _request(url, "GET")
            if not (300 <= status < 400 and location):
                return status
            url = urljoin(url, location)
            if not _is_listed(url, hosts):
                return "it redirects to a host that is not listed"
    except (OSError, ValueError, HTTPException) as error:
        return str(getattr(error, "reason", error))
    return "it redirects too often"


def _dead_links(notes: list[Note], view: RepoView) -> Iterator[Problem]:
    hosts = view.settings.check.url_hosts
    if not hosts:
        example = f'url_hosts = ["example.org"] under [check] in {paths.settings_file()}'
        raise DreamcheckError(f"--urls contacts only hosts that you list; put {example}")
    places = defaultdict(list)
    for note in notes:
        for block in (block for block in note.blocks if block.kind != "code"):
            for match in _URL.finditer(block.text):
                written = match[0].rstrip(".,;:!?")
                if MARK not in written and not _TEMPLATE.search(block.text, match.start(), match.end() + 1):
                    url = urldefrag(written).url if _is_listed(written, hosts) else ""
                    places[url].append((note.path, block.line + block.text.count("\n", 0, match.start()), written))
    if unlisted := places.pop("", None):
        view.notices.add(f"{count(len(unlisted), 'link')} to hosts that are not in check.url_hosts went untested")
    with ThreadPoolExecutor(_THREADS) as pool:
        for url, status in zip(places, pool.map(lambda url: _status(url, hosts), places), strict=True):
            if status in (404, 410):
                yield from (Problem("dead_url", *place, f"the server answers {status}") for place in places[url])
            elif isinstance(status, str) or status >= 400:
                view.notices.add(f"could not tell whether {url} is live: {status}")


RULE = Rule((Kind("dead_url", "A web page is gone"),), check_online=_dead_links)
