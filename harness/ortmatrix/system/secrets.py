"""Holds the credentials of URLs, so that the rest of the program has only their public addresses.

`withhold` stands where text enters: the command line and the matrix. `with_credentials` stands where something is
fetched. `redact` is for what other programs print.
"""

import base64
import functools
import json
import os
import re
from dataclasses import replace
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ortmatrix.errors import InputError
from ortmatrix.system.urls import HIDDEN, SCHEME, Url, parse_url

# Anything shorter may be an ordinary word of a log, and is removed only where it stands as in its URL.
SHORTEST_PASSWORD, SHORTEST_TOKEN = 6, 12
_HAS_NO_SECRET = re.compile(r"(hf|file)://.*|docker://[^@]*(@sha\d+:\w*)?\s*", re.I | re.S)  # @ names a version
_NETWORK_VARIABLE = re.compile(r"\w*proxy|(PIP|UV|CONDA|MAMBA|GIT|HF|DOCKER|ORTMATRIX)_\w+", re.I)

_whole_urls: dict[str, str] = {}  # by public address
_replacements: dict[str, str] = {}  # by each spelling of a secret


class Public(str):
    """Text with a public address in it. Pickled, as for a cluster's node, it takes the credentials along."""

    def __reduce__(self) -> tuple[Any, ...]:
        return withhold, (with_credentials(self),)


def withhold(text: str) -> str:
    """The text with *** for the login and the query of the URL that it ends in. Doing it again changes nothing."""
    if not (found := _start_of_url(text)):
        return text
    url = parse_url(found[0], text[found.end() :].rstrip())
    public = replace(url.masked(), place=withhold(url.place))  # a mirror's path may be a URL again
    if url.masked() != url:
        _whole_urls[str(public)] = str(url.escaped())
        _remember(url)
    return Public(f"{text[: found.start()]}{public}") if HIDDEN in str(public) else text


def with_credentials(text: str) -> str:
    """Only for the program that fetches."""
    if not (found := SCHEME.search(text)):
        return text
    whole = _whole_urls.get(text[found.start() :]) or found[0] + with_credentials(text[found.end() :])
    return text[: found.start()] + whole


@functools.cache
def remember_setting(name: str, value: str) -> None:
    """For a proxy or an index, which other programs read for themselves. A setting may list several."""
    if name.lower().endswith("proxy") and "://" not in value:
        value = f"http://{value}"
    for entry in re.split(r"\s+(?=\S+://)", value.strip()):
        if (found := _start_of_url(entry)) and re.search("[@?]", entry):
            rest = entry[found.end() :]
            try:
                _remember(parse_url(found[0], rest))
            except InputError:  # of its two readings, the one that hides more
                _remember(Url(found[0], rest.rpartition("@")[0], "", rest.partition("?")[2], ""))


def redact(text: str) -> str:
    """Another program's output, without the value of any secret that it can have had from here."""
    for name in filter(_NETWORK_VARIABLE.fullmatch, os.environ):
        remember_setting(name, os.environ[name])
    for secret in sorted(_replacements, key=len, reverse=True):
        text = text.replace(secret, _replacements[secret])
    return text


def _start_of_url(text: str) -> re.Match[str] | None:
    found = SCHEME.search(text)
    return found if found and not _HAS_NO_SECRET.fullmatch(text, found.start()) else None


def _remember(url: Url) -> None:
    for each in (url, url.escaped()):
        user, _, password = each.login.partition(":")
        tokens = [user, each.query, *(pair.partition("=")[2] for pair in each.query.split("&"))]
        found = [("//", each.login, "@"), ("//", user, "@"), (":", password, "@"), ("?", each.query, "")]
        found += [("//", f"{user}:****", "@")]  # as pip shows it, where the user may be the token
        found += [("", token, "") for token in tokens if len(token) >= SHORTEST_TOKEN]
        found += [("", password, "")] if len(password) >= SHORTEST_PASSWORD else []
        for before, secret, after in found:
            for spelling in _spellings(secret) if secret.strip(":*") else ():
                _replacements[f"{before}{spelling}{after}"] = f"{before}{HIDDEN}{after}"
        if each.login:
            header = unquote(f"{user}:{password}").encode(errors="replace")
            _replacements[f"Basic {base64.b64encode(header).decode()}"] = f"Basic {HIDDEN}"


def _spellings(secret: str) -> set[str]:
    """As typed, and as a URL, Python, JSON and a shell would write it."""
    plain = unquote(secret)
    raw = plain.encode(errors="replace")
    spelt = {secret, plain, quote(raw), quote(raw, safe=""), quote_plus(raw)}
    quoted = ((repr(each)[1:-1], json.dumps(each)[1:-1], each.replace("'", "'\"'\"'")) for each in spelt)
    return spelt.union(*quoted)
