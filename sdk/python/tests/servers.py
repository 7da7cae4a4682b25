"""`runmesh dev`, from the binary that RUNMESH names, and a proxy that breaks connections to it."""

import json
import os
import re
import socket
import subprocess
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection

TOKEN = "token-of-the-python-sdk"
SCRIPT = {
    "caller": [
        {"calls": [{"tool": "look_up", "with": {"city": "Oslo"}}]},
        {"text": "${{ results[0] }}; ${{ prompt }}"},
    ],
    "echo": [{"text": "${{ prompt }}"}],
}


class Server:
    def __init__(self, folder, **config):
        self.folder, self.address = folder, "127.0.0.1:0"
        config["models"] = {"providers": {"demo": {"kind": "script", "file": "script.yaml"}}}
        (folder / "runmesh.yaml").write_text(json.dumps(config))
        (folder / "script.yaml").write_text(json.dumps(SCRIPT))

    def start(self):
        ports = [f"--grpc={self.address}", "--http=127.0.0.1:0", "--nats=127.0.0.1:0"]
        command = [os.environ["RUNMESH"], "dev", "--data=data", "--log-level=warn", *ports]
        environment = {"RUNMESH_TOKEN": TOKEN, "PATH": os.environ["PATH"]}
        self.process = subprocess.Popen(command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, text=True)
        ports = {}
        for line in self.process.stdout:
            ports.update(re.findall(r"(gRPC|REST).*(127\.0\.0\.1:\d+)", line))
            if len(ports) == 2:
                self.address, self.http = ports["gRPC"], ports["REST"]
                return
        raise RuntimeError("runmesh dev ended before it was ready")

    def get(self, path):
        """Returns the body that the REST API gives."""
        with closing(HTTPConnection(self.http)) as connection:
            connection.request("GET", path, headers={"Authorization": f"Bearer {TOKEN}"})
            return connection.getresponse().read()

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()


class Proxy:
    def __init__(self, address):
        self.upstream = ("127.0.0.1", int(address.rpartition(":")[2]))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.sockets = []
        self.cut_at_reply = None
        """Bytes that, when the server next sends them, are lost with the connection."""

    def __enter__(self):
        self.accepting = threading.Thread(target=self.accept)
        self.accepting.start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.accepting.join()
        self.cut()
        for one in (self.listener, *self.sockets):
            one.close()

    def cut(self):
        for one in list(self.sockets):
            with suppress(OSError):
                one.shutdown(socket.SHUT_RDWR)

    def accept(self):
        with suppress(OSError):
            while True:
                client, server = self.listener.accept()[0], socket.create_connection(self.upstream)
                self.sockets += [client, server]
                for ends in ((client, server, False), (server, client, True)):
                    threading.Thread(target=self.copy, args=ends, daemon=True).start()

    def copy(self, source, sink, is_reply):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if is_reply and self.cut_at_reply and self.cut_at_reply in data:
                    self.cut_at_reply = None
                    return self.cut()
                sink.sendall(data)


def first(run, kind):
    with run.watch(types=[kind]) as watch:
        return next(watch)
