"""What a tool knows of its call, and the run's files and sandbox that the call leads to."""

import threading
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from typing import TypeAlias

from typing_extensions import Unpack

from runmesh import _files, types
from runmesh._calls import feeding, retry, within
from runmesh._commands import Command, Exit, Output, Sink
from runmesh._errors import RunmeshError
from runmesh._modes import Async, Link, Linked, Mode, operation
from runmesh._threads import in_new_thread
from runmesh._values import Seconds, plain
from runmesh.worker.v1.sandbox_pb2 import HeldCall, SandboxCommand, UseSandboxRequest, UseSandboxResponse
from runmesh.worker.v1.worker_pb2 import Call, ListRunFilesRequest
from runmesh.worker.v1.worker_pb2_grpc import WorkerServiceStub


class ToolCall(Linked[Mode]):
    """One attempt at a call. A tool gets it in a parameter of this type, or of `AsyncToolCall` if it is async."""

    def __init__(self, link: Link[Mode], call: Call, worker_id: str) -> None:
        super().__init__(link)
        self.tenant, self.run_id, self.workflow = call.tenant, call.run_id, call.workflow
        self.step = call.step
        """The path of the step that calls."""
        self.attempt = call.attempt
        """Counts the call's attempts from 1."""
        self.idempotency_key = call.idempotency_key
        """The same for every attempt at this call, and for no other call."""
        self.identity = call.identity
        """If the tool has `identity=True`, the token that proves which agent calls, and for whom."""
        self.traceparent = call.traceparent
        """If the server has traces on, the attempt's span as in W3C Trace Context, under which your own spans go."""
        self.cancelled = threading.Event()
        """Is set at the time-out, and when the result is no longer wanted. A plain function should then return."""
        self._held = HeldCall(id=call.id, worker_id=worker_id)
        self._attached: list[types.Attachment] = []
        self.sandbox = RunSandbox(link, self._held, self._attached)
        """The run's sandbox, for a tool that has `sandbox=True`."""

    @operation
    async def files(self) -> list[types.Attachment]:
        """Lists the files in the run's /mnt/files, without starting its sandbox."""
        stub = WorkerServiceStub(self._connection.channel)
        reply = await retry(lambda: stub.ListRunFiles(ListRunFilesRequest(call=self._held)))
        return [plain(types.Attachment, file) for file in reply.files]

    @operation
    async def download(self, file: types.Attachment | str) -> bytes:
        """Returns a stored file's content."""
        return await _files.gather(_files.download(self._connection, file))

    @operation
    async def download_to(self, file: types.Attachment | str, destination: _files.Destination) -> None:
        """Streams a stored file's content to a local path or an open file."""
        await _files.save(_files.download(self._connection, file), destination)

    @operation
    async def attach(self, source: _files.Source, *, name: str | None = None, mime_type: str = "") -> types.Attachment:
        """Stores a file, as `Client.upload` does, that comes with the result if the tool succeeds."""
        file = await _files.upload(self._connection, source, name, mime_type)
        self._attached.append(file)
        return file


AsyncToolCall: TypeAlias = ToolCall[Async]


class RunSandbox(Linked[Mode]):
    """A run's sandbox, until the call ends. What is put in /mnt/output comes with the call's result."""

    def __init__(self, link: Link[Mode], held: HeldCall, attached: list[types.Attachment]) -> None:
        super().__init__(link)
        self._held, self._attached = held, attached

    @operation
    async def run(
        self,
        script: str,
        *,
        stdin: _files.Content = b"",
        timeout: Seconds | None = None,
        on_stdout: Sink | None = None,
        on_stderr: Sink | None = None,
        **how: Unpack[Command],
    ) -> Exit:
        """Runs a command. An exit code other than 0 is no error; the time-out kills it and raises TimeoutError."""
        request = UseSandboxRequest(run=SandboxCommand(script=script, **how))
        running = self._finish(request, stdin, Output(self._link, on_stdout, on_stderr))
        return await within(timeout, running, "the command did not end in time, and was killed")

    @operation
    async def read_file(self, path: str) -> bytes:
        """Returns a file's content. A path is absolute, or starts from /workspace."""
        return await _files.gather(self._read(path))

    @operation
    async def read_file_to(self, path: str, destination: _files.Destination) -> None:
        """Streams a file's content to a local path or an open file."""
        await _files.save(self._read(path), destination)

    @operation
    async def write_file(self, path: str, content: _files.Content) -> None:
        """Makes or replaces a file and the folders above it, whole or not at all."""
        await self._finish(UseSandboxRequest(write=path), content, Output(self._link, None, None))

    async def _read(self, path: str) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._use(UseSandboxRequest(read=path), b"")) as responses:
            async for response in responses:
                yield response.stdout

    async def _finish(self, first: UseSandboxRequest, content: _files.Content, output: Output) -> Exit:
        async with aclosing(self._use(first, content)) as responses:
            async for response in responses:
                kind = response.WhichOneof("message")
                if kind in ("stdout", "stderr"):
                    await output.add(kind, getattr(response, kind))
                elif kind == "exit":
                    files = [plain(types.Attachment, file) for file in response.exit.attachments]
                    self._attached += files
                    return output.exit(response.exit.code, files)
        raise RunmeshError("the server ended the sandbox's output with no exit")

    async def _use(self, first: UseSandboxRequest, content: _files.Content) -> AsyncGenerator[UseSandboxResponse, None]:
        first.call.CopyFrom(self._held)

        def requests() -> Iterator[UseSandboxRequest]:
            yield first
            yield from (UseSandboxRequest(input=chunk) for chunk in _files.chunks(content))

        stub = WorkerServiceStub(self._connection.blocking_channel)
        with feeding(lambda fed: stub.UseSandbox(fed, wait_for_ready=True), requests()) as call:
            while response := await in_new_thread(lambda: next(call, None)):
                yield response
