"""Sandboxes that belong to no run, and their processes."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import suppress
from typing import Any

import grpc
from typing_extensions import Unpack

from runmesh import types
from runmesh._calls import cancelling, feeding
from runmesh._commands import Command, Exit, Output, Sink
from runmesh._errors import ApiError, ProcessError, RunmeshError, api_errors
from runmesh._files import Content, Destination, chunks, gather, save
from runmesh._modes import Link, Linked, Mode, Scoped, operation
from runmesh._threads import in_new_thread
from runmesh._values import Seconds, duration, plain
from runmesh.sandbox.v1 import file_pb2, process_pb2, sandbox_pb2
from runmesh.sandbox.v1.file_pb2_grpc import SandboxFileServiceStub
from runmesh.sandbox.v1.process_pb2_grpc import ProcessServiceStub
from runmesh.sandbox.v1.sandbox_pb2_grpc import SandboxServiceStub


class ProcessHandle(Linked[Mode]):
    """A command in the background of a sandbox."""

    def __init__(self, link: Link[Mode], sandbox_id: str, id: str) -> None:
        super().__init__(link)
        self.sandbox_id, self.id = sandbox_id, id

    @operation
    async def wait(
        self,
        *,
        on_stdout: Sink | None = None,
        on_stderr: Sink | None = None,
        on_skipped: Callable[[int], object] | None = None,
    ) -> Exit:
        """Follows the process to its end. The server keeps the latest MiB, and `on_skipped` is told of each gap."""
        request = process_pb2.WatchProcessRequest(id=self.sandbox_id, process_id=self.id)
        with cancelling(ProcessServiceStub(self._connection.channel).WatchProcess(request)) as call:
            return await _follow(self._link, call, Output(self._link, on_stdout, on_stderr), on_skipped)

    @operation
    async def send(self, content: Content, *, close: bool = False) -> None:
        """Writes to a process that has `open_stdin`, at its pace. `close` ends its input after that."""
        stub, pieces = ProcessServiceStub(self._connection.channel), chunks(content)
        request = process_pb2.SendProcessInputRequest
        while data := await in_new_thread(lambda: next(pieces, b"")):
            await stub.SendProcessInput(request(id=self.sandbox_id, process_id=self.id, data=data))
        if close:
            await stub.SendProcessInput(request(id=self.sandbox_id, process_id=self.id, close=True))

    @operation
    async def kill(self) -> bool:
        """Returns once the process and its descendants are gone, with False if it had ended already."""
        request = process_pb2.KillProcessRequest(id=self.sandbox_id, process_id=self.id)
        return (await ProcessServiceStub(self._connection.channel).KillProcess(request)).killed


class SandboxHandle(Scoped[Mode]):
    """A sandbox for direct use, which `with` kills at its end. A path is absolute, or starts from /workspace."""

    def __init__(self, link: Link[Mode], id: str) -> None:
        super().__init__(link)
        self.id = id

    def __repr__(self) -> str:
        return f"SandboxHandle({self.id!r})"

    @operation
    async def get(self) -> types.Sandbox:
        """Describes the sandbox."""
        reply = await SandboxServiceStub(self._connection.channel).GetSandbox(sandbox_pb2.GetSandboxRequest(id=self.id))
        return plain(types.Sandbox, reply.sandbox)

    @operation
    async def extend(self, lifetime: Seconds) -> types.Sandbox:
        """Gives the sandbox a new lifetime, from now."""
        request = sandbox_pb2.ExtendSandboxRequest(id=self.id, lifetime=duration(lifetime))
        return plain(types.Sandbox, (await SandboxServiceStub(self._connection.channel).ExtendSandbox(request)).sandbox)

    @operation
    async def kill(self) -> None:
        """Ends the sandbox's processes and deletes its files."""
        await SandboxServiceStub(self._connection.channel).KillSandbox(sandbox_pb2.KillSandboxRequest(id=self.id))

    async def _close(self) -> None:
        try:
            with api_errors():
                await SandboxHandle.kill(self)
        except ApiError as error:
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise

    @operation
    async def run(
        self,
        script: str,
        *,
        stdin: Content | None = None,
        timeout: Seconds | None = None,
        on_stdout: Sink | None = None,
        on_stderr: Sink | None = None,
        **how: Unpack[Command],
    ) -> Exit:
        """Runs a command, and kills it if the caller leaves. An exit code other than 0 is no error."""
        command = process_pb2.Command(script=script, open_stdin=stdin is not None, timeout=duration(timeout), **how)
        request = process_pb2.ExecProcessRequest(id=self.id, command=command)
        with cancelling(ProcessServiceStub(self._connection.channel).ExecProcess(request)) as call:
            process = ProcessHandle(self._link, self.id, (await anext(aiter(call))).event.started.id)

            async def feed() -> None:
                # A command need not read its input, so only the input's own failure counts.
                if stdin is not None:
                    with suppress(grpc.RpcError):
                        await ProcessHandle.send(process, stdin, close=True)

            following = asyncio.ensure_future(_follow(self._link, call, Output(self._link, on_stdout, on_stderr), None))
            with cancelling(following), cancelling(asyncio.ensure_future(feed())) as fed:
                await asyncio.wait([following, fed], return_when=asyncio.FIRST_COMPLETED)
                if fed.done():
                    fed.result()
                return await following

    @operation
    async def start(
        self, script: str, *, open_stdin: bool = False, timeout: Seconds | None = None, **how: Unpack[Command]
    ) -> ProcessHandle[Mode]:
        """Runs a command in the background."""
        command = process_pb2.Command(script=script, open_stdin=open_stdin, timeout=duration(timeout), **how)
        request = process_pb2.StartProcessRequest(id=self.id, command=command)
        return self.process((await ProcessServiceStub(self._connection.channel).StartProcess(request)).process.id)

    def process(self, id: str) -> ProcessHandle[Mode]:
        """Returns a handle to the process with this id. It makes no call."""
        return ProcessHandle(self._link, self.id, id)

    @operation
    async def processes(self) -> list[types.Process]:
        """Returns those that are running and the latest that have ended, oldest first."""
        request = process_pb2.ListProcessesRequest(id=self.id)
        reply = await ProcessServiceStub(self._connection.channel).ListProcesses(request)
        return [plain(types.Process, process) for process in reply.processes]

    @operation
    async def read_file(self, path: str) -> bytes:
        """Returns a file's content."""
        return await gather(self._read(path))

    @operation
    async def read_file_to(self, path: str, destination: Destination) -> None:
        """Streams a file's content to a local path or an open file."""
        await save(self._read(path), destination)

    async def _read(self, path: str) -> AsyncGenerator[bytes, None]:
        request = file_pb2.ReadSandboxFileRequest(id=self.id, path=path)
        with cancelling(SandboxFileServiceStub(self._connection.channel).ReadSandboxFile(request)) as call:
            async for reply in call:
                yield reply.data

    @operation
    async def write_file(self, path: str, content: Content) -> None:
        """Makes or replaces a file and the folders above it, whole or not at all."""

        def requests() -> Iterator[file_pb2.WriteSandboxFileRequest]:
            yield file_pb2.WriteSandboxFileRequest(id=self.id, path=path)
            yield from (file_pb2.WriteSandboxFileRequest(data=chunk) for chunk in chunks(content))

        stub = SandboxFileServiceStub(self._connection.blocking_channel)
        with feeding(stub.WriteSandboxFile.future, requests()) as call:
            await in_new_thread(call.result)

    @operation
    async def list_files(self, path: str = "") -> list[types.FolderEntry]:
        """Returns a folder's entries by name."""
        request = file_pb2.ListSandboxFilesRequest(id=self.id, path=path)
        reply = await SandboxFileServiceStub(self._connection.channel).ListSandboxFiles(request)
        return [plain(types.FolderEntry, entry) for entry in reply.entries]

    @operation
    async def delete_file(self, path: str) -> None:
        """Deletes a file, or a folder and all below it."""
        request = file_pb2.DeleteSandboxFileRequest(id=self.id, path=path)
        await SandboxFileServiceStub(self._connection.channel).DeleteSandboxFile(request)


async def _follow(link: Link[Any], call: Any, output: Output, on_skipped: Callable[[int], object] | None) -> Exit:
    async for reply in call:
        event: process_pb2.ProcessEvent = reply.event
        kind = event.WhichOneof("kind")
        if kind in ("stdout", "stderr"):
            await output.add(kind, getattr(event, kind))
        elif kind == "skipped" and on_skipped:
            await link.call_back(on_skipped, event.skipped)
        elif kind == "exit":
            end = plain(types.ProcessExit, event.exit)
            exit = output.exit(end.code, end.attachments, end.refusals)
            if end.error:
                raise ProcessError(end.error, exit)
            return exit
    raise RunmeshError("the server ended the command's output with no exit")
