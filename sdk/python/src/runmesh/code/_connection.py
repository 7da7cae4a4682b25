"""The socket to the run."""

import json
import os
import socket
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, NoReturn

Reply = dict[str, Any]


def encode(value: object) -> str:
    """Return compact JSON. Raise TypeError or ValueError for what JSON cannot hold."""
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


class Connection:
    """Each line has one key, whose value is given as JSON text. Any thread may send one."""

    def __init__(self) -> None:
        address, token = os.environ.get("RUNMESH_SOCKET"), os.environ.pop("RUNMESH_SOCKET_TOKEN", None)
        if not address or not token:
            raise SystemExit("this is a runmesh workflow; start it with `runmesh run FILE`")
        host, _, port = address.rpartition(":")
        self._socket = socket.create_connection((host, int(port)))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(f"{token}\n".encode())
        self._sending = threading.RLock()
        self._unanswered: dict[int, Future[Reply]] = {}
        self._asked = 0
        self._ending = False
        self._reader = threading.Thread(target=self._receive, daemon=True)
        self._reader.start()

    def ask(self, key: str, text: str) -> Future[Reply]:
        """Send a line that has a reply."""
        reply: Future[Reply] = Future()
        # A line cannot be taken back, so nor can its future be cancelled.
        reply.set_running_or_notify_cancel()
        with self._sending:
            self._asked += 1
            self._unanswered[self._asked] = reply
            self._send(f'"ask":{self._asked},"{key}":{text}')
        return reply

    def tell(self, key: str, text: str) -> None:
        """Send a line that has none."""
        self._send(f'"{key}":{text}')

    def end(self, key: str, text: str) -> NoReturn:
        """Send the last line, and exit once the run has it, whatever tasks or threads are left."""
        with self._sending:
            self._ending = True
            self.tell(key, text)
            self._reader.join()
        self._exit()

    def _send(self, members: str) -> None:
        # Half a surrogate pair comes out as the escape that JSON has for it.
        line = f"{{{members}}}\n".encode(errors="backslashreplace")
        with self._sending:
            self._socket.sendall(line)

    def _receive(self) -> None:
        # A broker that dies may leave half a line.
        with suppress(OSError, json.JSONDecodeError, UnicodeDecodeError):
            for line in self._socket.makefile("rb"):
                reply = json.loads(line)
                self._unanswered.pop(reply["ask"]).set_result(reply)
        if not self._ending:
            self._exit()

    def _exit(self) -> NoReturn:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(0 if self._ending else 1)
