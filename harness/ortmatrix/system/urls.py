"""Takes a URL apart as people paste it, with a password that nobody has escaped."""

import re
from dataclasses import dataclass, replace
from urllib.parse import quote, unquote_to_bytes

from ortmatrix.errors import InputError

HIDDEN = "***"
SCHEME = re.compile(r"(?<![a-z0-9+])[a-z][a-z0-9+]*://", re.I)
_NUMERIC_HOST = r"(?:localhost|\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:.]+])"
_HOST = re.compile(rf"(?:{_NUMERIC_HOST}|(?:[\w-]+\.)*[^\W\d][\w-]*\.?)(?::\d{{1,5}})?(?=[/?#]|\Z)", re.I)
_PUBLIC_FRAGMENT = re.compile(r"#(sha256|subdirectory|egg)=[^#]*\Z")


@dataclass(frozen=True)
class Url:
    scheme: str  # with its ://
    login: str  # USER, or USER:PASSWORD
    place: str  # the host and the path
    query: str
    fragment: str  # with its #

    def __str__(self) -> str:
        login, query = self.login and f"{self.login}@", self.query and f"?{self.query}"
        return f"{self.scheme}{login}{self.place}{query}{self.fragment}"

    def masked(self, mask: str = HIDDEN) -> "Url":
        return replace(self, login=self.login and mask, query=self.query and mask)

    def escaped(self) -> "Url":
        """As other programs must be given it."""
        parts = (unquote_to_bytes(part.encode(errors="surrogateescape")) for part in self.login.split(":", 1))
        login = ":".join(quote(part, safe="*") for part in parts)
        return replace(self, login=login, query=self.query.replace("#", "%23"))


def parse_url(scheme: str, rest: str) -> Url:
    fragment = found[0] if (found := _PUBLIC_FRAGMENT.search(rest)) else ""
    rest = rest.removesuffix(fragment)
    start = _start_of_host(rest)
    login = rest[:start].removesuffix("@")
    if scheme.lower().endswith("ssh://") and ":" not in login:  # the user is part of the address; the secret is a key
        login, start = "", 0
    place, _, query = rest[start:].partition("?")
    return Url(scheme, login, place, query, fragment)


def _start_of_host(rest: str) -> int:
    """A password may hold / ? # and @, and a path or a query may hold @."""
    if not re.match(r"[^/?#:\[]*:", rest):  # no password, so the standard decides
        return re.split(r"[/?#]", rest)[0].rfind("@") + 1
    starts = [0, *(found.end() for found in re.finditer("@", rest))]
    hosts = [found for start in starts if (found := _HOST.match(rest, start))]
    if not hosts:
        return starts[-1] or len(rest)  # it is cut off within the password, or has no host
    first, *later = hosts
    later = [host for host in later if ":" in host[0] or rest.startswith("/", host.end())]
    if not later or re.fullmatch(rf"{_NUMERIC_HOST}(:\d+)?", first[0]):
        return first.start()
    if later[1:] or re.search(r"[.:]", first[0]) or rest.startswith("/", first.end()):
        cure = "In a password, write / as %2F, ? as %3F, # as %23 and @ as %40. After the host, write @ as %40."
        raise InputError("a URL can be read with two different hosts", cure)
    return later[0].start()
