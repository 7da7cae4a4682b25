"""The errors that the package raises."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import grpc
from google.rpc.error_details_pb2 import RetryInfo
from google.rpc.status_pb2 import Status

from runmesh import types
from runmesh._values import plain
from runmesh.workflow.v1.workflow_pb2 import Problems

if TYPE_CHECKING:
    from runmesh._commands import Exit

# gRPC passes on a failed handshake only as text.
_FIXES = {
    "WRONG_VERSION_NUMBER": "the server has no TLS on this port, so leave https:// out of the address",
    "CERTIFICATE_VERIFY_FAILED": "set RUNMESH_CA_FILE to the file of the CA that signed the server's certificate",
    "Socket closed": "if the server has TLS, write the address as https://HOST:PORT",
    "Connection reset": "if the server has TLS, write the address as https://HOST:PORT",
}


class RunmeshError(Exception):
    """The base of this package's errors."""


class ApiError(RunmeshError):
    """The server refused a call, or could not be reached."""

    def __init__(
        self, code: grpc.StatusCode, message: str, problems: Sequence[types.Problem] = (), retry_after: float = 0
    ) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.problems = list(problems)
        """The mistakes in a workflow that was refused."""
        self.retry_after = retry_after
        """How many seconds the server asks the caller to wait, or 0."""

    def __str__(self) -> str:
        return f"{self.code.name}: {self.message}"


class RunError(RunmeshError):
    """A run failed or was cancelled. `run.status` says which, and `run.error` has the code and the step."""

    def __init__(self, run: types.Run) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        error = self.run.error
        if self.run.status == "cancelled" or error is None:
            return f"run {self.run.id} was cancelled"
        where = f" in step {error.step}" if error.step else ""
        return f"run {self.run.id} failed{where} ({error.code}): {error.message}"


class ProcessError(RunmeshError):
    """A command did not start, or was ended by its time-out, a limit or a kill. `exit` has its output until then."""

    def __init__(self, error: types.Error, exit: "Exit") -> None:
        super().__init__(error, exit)
        self.error = error
        self.exit = exit

    def __str__(self) -> str:
        return self.error.message


class DrainTimeoutError(RunmeshError):
    """A worker stopped with calls that had not ended, or whose results the server had not taken."""


@contextmanager
def api_errors() -> Iterator[None]:
    """Raises gRPC's errors as ApiError."""
    try:
        yield
    except grpc.RpcError as error:
        raise _translate(error) from None


def _translate(failed: Any) -> ApiError:
    message = failed.details() or "the server gave no reason"
    if failed.code() == grpc.StatusCode.UNAVAILABLE and message.startswith("failed to connect"):
        message += next((f"; {fix}" for sign, fix in _FIXES.items() if sign in message), "")
    problems, retry = Problems(), RetryInfo()
    for key, value in failed.trailing_metadata() or ():
        if key == "grpc-status-details-bin":
            for detail in Status.FromString(value).details:
                detail.Unpack(problems)
                detail.Unpack(retry)
    mistakes = [plain(types.Problem, problem) for problem in problems.problems]
    return ApiError(failed.code(), message, mistakes, retry.retry_delay.ToTimedelta().total_seconds())
