"""Keeps the credentials in URLs out of everything that is printed or stored."""

import re

_USER = re.compile(r'(?<=://)[^/\s"\\]+@')
_QUERY = re.compile(r"(\bhttps?://[^\s\"'\\?#]{1,2000}\?)[^\s\"'\\#]+")


def redact(text: str) -> str:
    if "://" not in text:
        return text
    return _QUERY.sub(r"\1***", _USER.sub("***@", text))
