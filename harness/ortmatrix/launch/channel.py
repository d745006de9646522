"""Lines of JSON over a socket."""

import json
import socket
import time
from collections.abc import Sequence
from typing import Any

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, message: Message, descriptors: Sequence[int] = ()) -> None:
        data = json.dumps(message, default=str).encode() + b"\n"
        sent = socket.send_fds(self.connection, [data], descriptors) if descriptors else 0
        if sent < len(data):
            self.connection.sendall(data[sent:])

    def receive(self, timeout: float) -> Message:
        """Raises TimeoutError, or ConnectionError where the other side has gone."""
        deadline, line = time.monotonic() + timeout, bytearray()
        while not line.endswith(b"\n"):
            self.connection.settimeout(max(deadline - time.monotonic(), 1e-3))
            chunk = self.connection.recv(1 << 16)
            if not chunk:
                raise ConnectionResetError
            line += chunk
        try:
            return dict(json.loads(line))
        except (ValueError, TypeError) as error:
            raise ConnectionAbortedError from error

    def close(self) -> None:
        self.connection.close()
