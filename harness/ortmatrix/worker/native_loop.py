"""Gives the C driver's requests to the loop in native_loop.c."""

from __future__ import annotations

import ctypes
from ctypes import byref, c_int64, c_void_p
from typing import Any

from .c_driver import CRequest
from .traffic import Tickets


class NativeLoop:
    def __init__(self, library: str) -> None:
        self.serve = ctypes.CDLL(library).serve
        self.serve.restype = c_void_p

    def __call__(self, requests: list[CRequest], tickets: Tickets) -> tuple[int, Any]:
        api, outputs, last = requests[0].api, requests[0].new_outputs(), c_int64(-1)
        fields = [_word(each) for request in requests for each in request.arguments]
        arrays = tickets.next, tickets.due, tickets.calls, tickets.free, tickets.started, tickets.ended
        api.check(
            self.serve(
                api.function("Run"),
                api.function("ReleaseValue"),
                (c_void_p * len(fields))(*fields),
                outputs.array,
                byref(last),
                *map(c_int64, (len(tickets.due), tickets.origin, tickets.behind)),
                *(c_void_p(each.buffer_info()[0]) for each in arrays),
            )
        )
        return last.value, outputs


def _word(argument: Any) -> Any:
    return ctypes.addressof(argument) if isinstance(argument, ctypes.Array) else argument.value
