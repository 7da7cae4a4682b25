"""Commands and files of the sandbox that the program runs in."""

import asyncio
import os
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import IO

from ._errors import CommandError
from ._types import CommandResult

StrPath = str | os.PathLike[str]


class Sandbox:
    """The sandbox that the program runs in.

    Nothing here is journalled, so call it inside a step, whose files are saved with its result.
    """

    async def run(
        self,
        command: str | Sequence[str],
        *,
        cwd: StrPath | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes = b"",
        check: bool = True,
    ) -> CommandResult:
        """Run a script with `sh -e`, or a program with its arguments. Its step's time-out kills it.

        Pass values in `env` or `stdin`, never in a script's text. With `check`, an exit code other than 0 raises
        a CommandError.
        """
        arguments = ["sh", "-ec", command] if isinstance(command, str) else command
        # Its streams are files, since a pipe stays open for as long as a process in the background has it.
        with TemporaryFile() as given, TemporaryFile() as stdout, TemporaryFile() as stderr:
            given.write(_as_bytes(stdin))
            given.seek(0)
            variables = {**os.environ, **(env or {})}
            process = await asyncio.create_subprocess_exec(
                *arguments, cwd=cwd, env=variables, stdin=given, stdout=stdout, stderr=stderr, start_new_session=True
            )
            try:
                with _guarded(process.pid):
                    code = await process.wait()
            except BaseException:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise
            result = CommandResult(
                stdout=_read(stdout), stderr=_read(stderr), exit_code=code if code >= 0 else 128 - code
            )
        if check and code != 0:
            raise CommandError(result)
        return result

    async def read_file(self, path: StrPath) -> str:
        """Read a file as UTF-8, without its byte order mark."""
        return (await self.read_bytes(path)).decode("utf-8-sig", errors="replace")

    async def read_bytes(self, path: StrPath) -> bytes:
        """Read a file as it is."""
        return await asyncio.to_thread(Path(path).read_bytes)

    async def write_file(self, path: StrPath, content: str | bytes) -> None:
        """Write a file, and make the folders above it."""
        await asyncio.to_thread(Path(path).parent.mkdir, parents=True, exist_ok=True)
        await asyncio.to_thread(Path(path).write_bytes, _as_bytes(content))


@contextmanager
def _guarded(group: int) -> Iterator[None]:
    """Kill a group of processes if the program ends first. A local sandbox kills only the program's own."""
    arguments = ["/bin/sh", "-c", f"read _; kill -s KILL -- -{group}"]
    with Popen(arguments, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True) as guard:
        try:
            yield
        finally:
            guard.kill()


def _as_bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
