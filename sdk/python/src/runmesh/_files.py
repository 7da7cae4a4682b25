"""Moves bytes between the caller's files and the server."""

import codecs
import io
import os
import secrets
import shutil
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from contextlib import aclosing
from functools import partial
from pathlib import Path
from typing import IO

from runmesh import types
from runmesh._calls import cancelling, feeding
from runmesh._connection import Connection
from runmesh._threads import in_new_thread
from runmesh._values import plain
from runmesh.file.v1.file_pb2 import DownloadFileRequest, UploadFileRequest
from runmesh.file.v1.file_pb2_grpc import FileServiceStub

_CHUNK = 256 << 10

Content = str | bytes | os.PathLike[str] | IO[bytes]
"""Text, bytes, the `Path` of a file, or a file that is open in binary mode."""

Source = str | bytes | os.PathLike[str] | IO[bytes]
"""A file's path, bytes, or a file that is open in binary mode."""

Destination = str | os.PathLike[str] | IO[bytes]


def chunks(content: Content) -> Iterator[bytes]:
    if isinstance(content, os.PathLike):
        with open(content, "rb") as file:
            yield from chunks(file)
    elif isinstance(content, str | bytes | bytearray | memoryview):
        yield from chunks(io.BytesIO(content.encode() if isinstance(content, str) else content))
    else:
        while chunk := content.read(_CHUNK):
            if not isinstance(chunk, bytes):
                raise TypeError('the file gives text, not bytes; open it with "rb"')
            yield chunk


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not text at byte {error.start}; save it as UTF-8") from None


async def upload(connection: Connection, source: Source, name: str | None, mime_type: str) -> types.Attachment:
    content = Path(source) if isinstance(source, str | os.PathLike) else source
    own_name = getattr(content, "name", None)
    if not name and not isinstance(own_name, str):
        raise ValueError("this content has no name of its own; pass name=")

    def requests() -> Iterator[UploadFileRequest]:
        yield UploadFileRequest(name=name or Path(str(own_name)).name, mime_type=mime_type)
        yield from (UploadFileRequest(data=chunk) for chunk in chunks(content))

    with feeding(FileServiceStub(connection.blocking_channel).UploadFile.future, requests()) as call:
        return plain(types.Attachment, (await in_new_thread(call.result)).file)


def file_id(file: types.Attachment | str) -> str:
    return file if isinstance(file, str) else file.id


async def download(connection: Connection, file: types.Attachment | str) -> AsyncGenerator[bytes, None]:
    with cancelling(FileServiceStub(connection.channel).DownloadFile(DownloadFileRequest(id=file_id(file)))) as call:
        async for reply in call:
            yield reply.data


async def gather(data: AsyncIterator[bytes]) -> bytes:
    return b"".join([chunk async for chunk in data])


async def save(data: AsyncGenerator[bytes, None], destination: Destination) -> None:
    """A path gets all of the data, or stays as it was."""
    if not isinstance(destination, str | os.PathLike):
        async with aclosing(data):
            async for chunk in data:
                await in_new_thread(partial(destination.write, chunk))
        return
    path = Path(destination).resolve()
    part = path.with_name(f".runmesh-{secrets.token_hex(8)}")
    try:
        with part.open("xb") as file:
            if path.exists():
                shutil.copymode(path, part)
            await save(data, file)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)
