"""The clients, from which all else is reached."""

import os
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import grpc
from typing_extensions import TypedDict, Unpack

from runmesh import _files, types
from runmesh._builder import Workflow
from runmesh._calls import RESTART_TIME, pages, retry
from runmesh._connection import Connection
from runmesh._cursor import follow_all
from runmesh._errors import ApiError
from runmesh._modes import Async, Blocking, Link, Mode, Scoped, Stream, operation
from runmesh._run import RunHandle, key_or_random, pending_approvals
from runmesh._sandbox import SandboxHandle
from runmesh._sandbox_settings import SandboxSettings, create_request
from runmesh._threads import background_loop
from runmesh._tools import Tool
from runmesh._values import Seconds, encode_input, enum_name, pairs, plain
from runmesh._watch import Pattern, Watch, names
from runmesh._worker import Worker
from runmesh.run.v1.run_pb2 import ListRunsRequest, RunStatus, StartRunRequest
from runmesh.run.v1.run_pb2_grpc import RunServiceStub
from runmesh.sandbox.v1.sandbox_pb2 import KillSandboxesRequest, ListSandboxesRequest
from runmesh.sandbox.v1.sandbox_pb2_grpc import SandboxServiceStub
from runmesh.workflow.v1.workflow_pb2 import GetWorkflowRequest, ListWorkflowsRequest, RegisterWorkflowRequest
from runmesh.workflow.v1.workflow_pb2_grpc import WorkflowServiceStub


class StartOptions(TypedDict, total=False):
    attachments: Sequence[types.Attachment | str]
    """Files from `upload`, which appear in the run's sandbox."""
    workspace: types.Attachment | str
    """An uploaded, gzipped tar archive, which the run unpacks in /workspace."""
    idempotency_key: str
    """Makes it safe to start again, even from another process: a workflow's name and a key stand for one run."""
    model: str
    """Replaces the model of every agent in the run."""
    snapshot: bool
    """Whether the run leaves a snapshot of its sandbox. The default is the workflow's."""
    agent_checkpoint: str
    """The text of an agent's checkpoint, from which the first step that gives that agent a task goes on."""


class _Mesh(Scoped[Mode]):
    @operation
    async def close(self) -> None:
        """Closes the watches, and ends the connection and the calls in flight. Runs go on."""
        await self._close()

    async def _close(self) -> None:
        await self._connection.close()

    @operation
    async def register(self, workflow: Workflow | os.PathLike[str] | str) -> types.Workflow:
        """Makes a built workflow, a file, or YAML or JSON text the latest of its name."""
        request = RegisterWorkflowRequest(source=_source(workflow))
        reply = await WorkflowServiceStub(self._connection.channel).RegisterWorkflow(request)
        return plain(types.Workflow, reply.workflow)

    @operation
    async def workflow(self, ref: str) -> types.Workflow:
        """Returns a definition with its source. `ref` is NAME for the latest, NAME@VERSION or NAME@DIGEST."""
        reply = await WorkflowServiceStub(self._connection.channel).GetWorkflow(GetWorkflowRequest(ref=ref))
        return plain(types.Workflow, reply.workflow)

    def workflows(self) -> Stream[types.Workflow]:
        """Yields the latest definition of each workflow, by name and without its source."""
        request = ListWorkflowsRequest()
        return pages(self._link, lambda to: WorkflowServiceStub(to).ListWorkflows, request, "workflows", types.Workflow)

    @operation
    async def start(
        self, workflow: types.Workflow | str, input: object = None, **options: Unpack[StartOptions]
    ) -> RunHandle[Mode]:
        """Starts a run of a reference, or of exactly what `register` returned. A string as input is {"message": it}.

        While the server is unavailable it tries again for ten seconds, and never starts two runs.
        """
        if isinstance(workflow, Workflow):
            raise TypeError("a workflow must be registered first; start what register(workflow) returns")
        fields: dict[str, Any] = {
            **options,
            "attachments": [_files.file_id(file) for file in options.get("attachments", ())],
            "workspace": _files.file_id(options.get("workspace", "")),
            "idempotency_key": key_or_random(options.get("idempotency_key")),
        }
        ref = workflow if isinstance(workflow, str) else f"{workflow.name}@{workflow.digest}"
        request = StartRunRequest(workflow=ref, input=encode_input(input), **fields)
        reply = await retry(lambda: RunServiceStub(self._connection.channel).StartRun(request), RESTART_TIME)
        return self.run(reply.run.id)

    @operation
    async def start_and_wait(
        self,
        workflow: types.Workflow | str,
        input: object = None,
        *,
        timeout: Seconds | None = None,
        **options: Unpack[StartOptions],
    ) -> Any:
        """Starts a run and returns its output. A run that failed or was cancelled raises RunError."""
        return await RunHandle.result(await _Mesh.start(self, workflow, input, **options), timeout=timeout)

    def run(self, id: str) -> RunHandle[Mode]:
        """Returns a handle to the run with this id. It makes no call."""
        return RunHandle(self._link, id)

    def watch(
        self,
        *,
        workflow: str = "",
        types: Sequence[Pattern] | Pattern = (),
        cursor: str | None = None,
        on_cursor: Callable[[str], object] | None = None,
        on_connection: Callable[[ApiError | None], object] | None = None,
    ) -> Watch[Mode]:
        """Follows all the tenant's runs, or a workflow's, with no deltas, until it is closed.

        It starts when it is first read, or after `cursor`: an event's, or one that `on_cursor` was told, which
        happens once the watch has begun and also while it is quiet. It raises OUT_OF_RANGE rather than
        leave out events that the server no longer keeps.
        """
        source = follow_all(self._connection, workflow, cursor or "", names(types))
        return Watch(self._link, source, on_connection, on_cursor)

    def runs(
        self,
        *,
        workflow: str = "",
        status: types.RunStatus = "unspecified",
        since: datetime | None = None,
        before: datetime | None = None,
        parent: str = "",
        source: str = "",
        metadata: Mapping[str, object] | None = None,
    ) -> Stream[types.Run]:
        """Yields the runs that pass every filter, newest first, without their input, attachments and output."""
        request = ListRunsRequest(
            workflow=workflow, parent_run_id=parent, source_run_id=source, metadata=pairs(metadata)
        )
        request.status = RunStatus.Value(f"RUN_STATUS_{enum_name(status, types.RunStatus, 'status')}")
        for bound, time in ((request.start_time, since), (request.end_time, before)):
            if time:
                bound.FromDatetime(time.astimezone())  # Protobuf alone would take a local time for UTC.
        return pages(self._link, lambda to: RunServiceStub(to).ListRuns, request, "runs", types.Run)

    def approvals(self) -> Stream[types.Approval]:
        """Yields the pending approvals of all runs, oldest first."""
        return pending_approvals(self._link, "")

    @operation
    async def upload(self, source: _files.Source, *, name: str | None = None, mime_type: str = "") -> types.Attachment:
        """Stores the file at a path, an open file, or bytes. If reading fails, nothing is stored."""
        return await _files.upload(self._connection, source, name, mime_type)

    @operation
    async def download(self, file: types.Attachment | str) -> bytes:
        """Returns a stored file's content."""
        return await _files.gather(_files.download(self._connection, file))

    @operation
    async def download_to(self, file: types.Attachment | str, destination: _files.Destination) -> None:
        """Streams a stored file's content to an open file, or to a path, which gets all of it or stays as it was."""
        await _files.save(_files.download(self._connection, file), destination)

    @operation
    async def create_sandbox(self, **settings: Unpack[SandboxSettings]) -> SandboxHandle[Mode]:
        """Starts a sandbox that belongs to no run. It lasts until it is killed or its lifetime ends."""
        reply = await SandboxServiceStub(self._connection.channel).CreateSandbox(create_request(settings))
        return self.sandbox(reply.sandbox.id)

    def sandbox(self, id: str) -> SandboxHandle[Mode]:
        """Returns a handle to the sandbox with this id, whichever client made it. It makes no call."""
        return SandboxHandle(self._link, id)

    def sandboxes(self, *, provider: str = "", labels: Mapping[str, str] | None = None) -> Stream[types.Sandbox]:
        """Yields the sandboxes for direct use that pass every filter."""
        request = ListSandboxesRequest(provider=provider, labels=pairs(labels))
        return pages(self._link, lambda to: SandboxServiceStub(to).ListSandboxes, request, "sandboxes", types.Sandbox)

    @operation
    async def kill_sandboxes(
        self, *, provider: str = "", labels: Mapping[str, str] | None = None, all: bool = False
    ) -> types.KillSandboxesResponse:
        """Kills the sandboxes that pass every filter. With no filter it needs `all`."""
        request = KillSandboxesRequest(provider=provider, labels=pairs(labels), all=all)
        reply = await SandboxServiceStub(self._connection.channel).KillSandboxes(request)
        return plain(types.KillSandboxesResponse, reply)

    def worker(
        self, *tools: Tool[..., Any], name: str | None = None, capacity: int = 10, drain_timeout: Seconds = 30
    ) -> Worker[Mode]:
        """Returns a worker for the tools of one queue, which makes up to `capacity` calls at once.

        Statistics call it `name`, or by the host's. Once told to stop, it gives its calls `drain_timeout`.
        """
        return Worker(self._link, tools, name, capacity, drain_timeout)


class Client(_Mesh[Blocking]):
    """A connection to one mesh, whose methods block. Threads may share it.

    The address is HOST:PORT, or https://HOST:PORT for TLS. It and the token default to RUNMESH_ADDR and
    RUNMESH_TOKEN. `credentials` set up TLS in another way than by the system's CAs and RUNMESH_CA_FILE.
    """

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        *,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        super().__init__(Link(Connection(address, token, credentials), Blocking))
        self._connection.loop = background_loop()

    @property
    def channel(self) -> grpc.Channel:
        """The channel for any generated stub. Its calls carry the token."""
        return self._connection.blocking_channel


class AsyncClient(_Mesh[Async]):
    """A `Client` whose methods are awaited. It belongs to the event loop that first uses it."""

    def __init__(
        self,
        address: str | None = None,
        token: str | None = None,
        *,
        credentials: grpc.ChannelCredentials | None = None,
    ) -> None:
        super().__init__(Link(Connection(address, token, credentials), Async))

    @property
    def channel(self) -> grpc.aio.Channel:
        """The channel for any generated stub. Its calls carry the token."""
        return self._connection.channel


def _source(workflow: Workflow | os.PathLike[str] | str) -> str:
    if isinstance(workflow, Workflow):
        return workflow.to_json()
    if isinstance(workflow, str) and (
        "\n" in workflow or not workflow.endswith((".yaml", ".yml", ".json", ".py", ".ts"))
    ):
        return workflow
    path = Path(workflow)
    if path.suffix in (".py", ".ts"):
        raise ValueError(f"{path} is a program, which must be bundled; use `runmesh register {path}`")
    return _files.read_text(path)
