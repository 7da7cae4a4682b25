"""A handle to one run."""

import secrets
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from runmesh import types
from runmesh._calls import RESTART_TIME, pages, retry, within
from runmesh._cursor import follow, past
from runmesh._errors import ApiError, RunError
from runmesh._made_files import made_files
from runmesh._modes import Link, Linked, Mode, Stream, operation
from runmesh._values import Seconds, dumps, duration, encode, encode_input, enum_name, plain
from runmesh._watch import Pattern, Watch, names
from runmesh.approval.v1 import approval_pb2
from runmesh.approval.v1.approval_pb2_grpc import ApprovalServiceStub
from runmesh.core.v1.core_pb2 import Json
from runmesh.key.v1.key_pb2 import CreateRunTokenRequest, RunRight
from runmesh.key.v1.key_pb2_grpc import KeyServiceStub
from runmesh.run.v1 import run_pb2
from runmesh.run.v1.run_pb2_grpc import RunServiceStub

if TYPE_CHECKING:
    from runmesh.approval.v1.approval_pb2_grpc import ApprovalServiceAsyncStub
    from runmesh.run.v1.run_pb2_grpc import RunServiceAsyncStub

ApprovalRef = types.Approval | types.ApprovalRequested | str


def key_or_random(idempotency_key: str | None) -> str:
    """A random key covers the retries within one call."""
    return idempotency_key or secrets.token_hex(16)


def pending_approvals(link: Link[Any], run_id: str) -> Stream[types.Approval]:
    request = approval_pb2.ListApprovalsRequest(run_id=run_id)
    return pages(link, lambda channel: ApprovalServiceStub(channel).ListApprovals, request, "approvals", types.Approval)


class RunHandle(Linked[Mode]):
    """A run, known by its id. `cancel`, `signal`, `fork` and `retry` try for ten seconds, and take effect once."""

    def __init__(self, link: Link[Mode], id: str) -> None:
        super().__init__(link)
        self.id = id

    def __repr__(self) -> str:
        return f"RunHandle({self.id!r})"

    @property
    def _runs(self) -> "RunServiceAsyncStub":
        return RunServiceStub(self._connection.channel)

    @property
    def _approvals(self) -> "ApprovalServiceAsyncStub":
        return ApprovalServiceStub(self._connection.channel)

    @operation
    async def get(self) -> types.Run:
        """Returns the run as it is now."""
        return plain(types.Run, (await self._runs.GetRun(run_pb2.GetRunRequest(id=self.id))).run)

    @operation
    async def wait(self, *, timeout: Seconds | None = None) -> types.Run:
        """Returns the run once it has ended, however that was. It outlasts any outage of the server."""
        ending = retry(lambda: self._runs.WaitRun(run_pb2.WaitRunRequest(id=self.id)))
        return plain(types.Run, (await within(timeout, ending, f"run {self.id} did not end in time, and goes on")).run)

    @operation
    async def result(self, *, timeout: Seconds | None = None) -> Any:
        """Waits for the run's output. A run that failed or was cancelled raises RunError."""
        run = await RunHandle.wait(self, timeout=timeout)
        if run.status != "completed":
            raise RunError(run)
        return run.output

    def watch(
        self,
        *,
        after_seq: int = 0,
        types: Sequence[Pattern] | Pattern = (),
        on_connection: Callable[[ApiError | None], object] | None = None,
    ) -> Watch[Mode]:
        """Follows the run's events after `after_seq`: those of `types`, such as "step.*", or all.

        `on_connection` is told the cause when the watch loses the server, and None when it has it back.
        """
        return Watch(self._link, follow(self._connection, self.id, after_seq, names(types)), on_connection)

    def events(self, *, after_seq: int = 0) -> Stream[types.Event]:
        """Yields the events that the run has so far after `after_seq`, and waits for no more."""
        return Stream(self._link, past(self._connection, self.id, after_seq))

    def files(self) -> Stream[types.Attachment]:
        """Yields the files that the run and those below it make, each once, and ends after they have."""
        return Stream(self._link, made_files(self._connection, self.id))

    @operation
    async def cancel(self, reason: str = "", *, force: bool = False) -> types.Run:
        """Cancels the run, which ends once its `finally` has. `force` cancels that too."""
        request = run_pb2.CancelRunRequest(id=self.id, reason=reason, force=force)
        return plain(types.Run, (await retry(lambda: self._runs.CancelRun(request), RESTART_TIME)).run)

    @operation
    async def pause(self) -> types.Run:
        """Keeps the run from starting anything. Its calls in flight finish."""
        return plain(types.Run, (await self._runs.PauseRun(run_pb2.PauseRunRequest(id=self.id))).run)

    @operation
    async def resume(self) -> types.Run:
        """Lets a paused run go on."""
        return plain(types.Run, (await self._runs.ResumeRun(run_pb2.ResumeRunRequest(id=self.id))).run)

    @operation
    async def signal(self, event: str, payload: object = None, *, idempotency_key: str | None = None) -> types.Run:
        """Sends an event, which the run keeps until a `wait` step takes it."""
        request = run_pb2.SignalRunRequest(
            id=self.id, event=event, payload=encode(payload), idempotency_key=key_or_random(idempotency_key)
        )
        return plain(types.Run, (await retry(lambda: self._runs.SignalRun(request), RESTART_TIME)).run)

    @operation
    async def steer(self, text: str, *, agent: str = "") -> types.Run:
        """Gives a running agent a message for its next turn.

        `agent` is a step's path or a sub-agent's id. It may be left out while just one agent step is under way.
        """
        request = run_pb2.SteerRunRequest(id=self.id, step=agent, text=text)
        return plain(types.Run, (await self._runs.SteerRun(request)).run)

    def approvals(self) -> Stream[types.Approval]:
        """Yields the pending approvals of the run and of those below it, oldest first."""
        return pending_approvals(self._link, self.id)

    @operation
    async def approval(self, approval: ApprovalRef) -> types.Approval:
        """Returns a pending approval whole, where a list abridges one of over 1 MiB."""
        request = approval_pb2.GetApprovalRequest(**self._locate(approval))
        return plain(types.Approval, (await self._approvals.GetApproval(request)).approval)

    @operation
    async def approve(self, approval: ApprovalRef, *, comment: str = "", data: object = None) -> None:
        """Lets what was asked go ahead. `data` answers a question, or replaces a call's arguments or result."""
        request = approval_pb2.ApproveRequest(comment=comment, data=encode(data), **self._locate(approval))
        await self._approvals.Approve(request)

    @operation
    async def reject(self, approval: ApprovalRef, *, comment: str = "", data: object = None) -> None:
        """Fails the step or the call. An agent's model is told the comment, and goes on."""
        request = approval_pb2.RejectRequest(comment=comment, data=encode(data), **self._locate(approval))
        await self._approvals.Reject(request)

    @operation
    async def revise(self, approval: ApprovalRef, *, comment: str = "", data: object = None) -> None:
        """Has a reviewed step run again with the comment."""
        request = approval_pb2.ReviseRequest(comment=comment, data=encode(data), **self._locate(approval))
        await self._approvals.Revise(request)

    def _locate(self, approval: ApprovalRef) -> dict[str, str]:
        run_id = approval.run_id if isinstance(approval, types.Approval) else self.id
        return {"run_id": run_id, "id": approval if isinstance(approval, str) else approval.id}

    @operation
    async def fork(
        self,
        step: str,
        *,
        turn: int | None = None,
        input: object = None,
        model: str = "",
        workflow: str = "",
        prompt: str | None = None,
        system: str | None = None,
        feedback: str = "",
        keep_conversation: bool = False,
        output: object = ...,
        idempotency_key: str | None = None,
    ) -> "RunHandle[Mode]":
        """Starts a run that keeps all that came before a step, and runs it again or gives it `output`."""
        request = run_pb2.ForkRunRequest(
            id=self.id,
            step=step,
            turn=turn,
            input=encode_input(input),
            model=model,
            workflow=workflow,
            prompt=prompt,
            system=system,
            feedback=feedback,
            keep_conversation=keep_conversation,
            output=None if output is ... else Json(text=dumps(output)),
            idempotency_key=key_or_random(idempotency_key),
        )
        return RunHandle(self._link, (await retry(lambda: self._runs.ForkRun(request), RESTART_TIME)).run.id)

    @operation
    async def retry(
        self, *, model: str = "", workflow: str = "", idempotency_key: str | None = None
    ) -> "RunHandle[Mode]":
        """Starts a run that keeps all that succeeded in this one, which failed or was cancelled."""
        request = run_pb2.RetryRunRequest(
            id=self.id, model=model, workflow=workflow, idempotency_key=key_or_random(idempotency_key)
        )
        return RunHandle(self._link, (await retry(lambda: self._runs.RetryRun(request), RESTART_TIME)).run.id)

    @operation
    async def create_token(
        self, *, rights: Sequence[types.RunRight] = (), ttl: Seconds | None = None
    ) -> types.CreateRunTokenResponse:
        """Makes a token for a browser, which reaches only this run and those below it.

        `rights` are what it may do besides reading. It lasts 15 minutes by default, and at most a day.
        """
        named = [RunRight.Value(f"RUN_RIGHT_{enum_name(right, types.RunRight, 'right')}") for right in rights]
        request = CreateRunTokenRequest(run_id=self.id, rights=named, ttl=duration(ttl))
        reply = await KeyServiceStub(self._connection.channel).CreateRunToken(request)
        return plain(types.CreateRunTokenResponse, reply)

    @operation
    async def delete(self) -> None:
        """Removes a run that has ended, with its child runs and its files."""
        await self._runs.DeleteRun(run_pb2.DeleteRunRequest(id=self.id))
