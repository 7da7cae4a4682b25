"""Finds the files that a run makes, from its events."""

from collections.abc import AsyncIterator

import grpc

from runmesh import types
from runmesh._connection import Connection
from runmesh._cursor import follow
from runmesh._errors import ApiError

_TYPES = ("tool.started", "tool.completed", "sandbox.command_completed")


async def made_files(connection: Connection, run_id: str) -> AsyncIterator[types.Attachment]:
    seen = set()  # A `delegate` call hands on its sub-agent's files.
    async for file in _files_of(connection, run_id):
        if (file.id, file.name) not in seen:
            seen.add((file.id, file.name))
            yield file


async def _files_of(connection: Connection, run_id: str) -> AsyncIterator[types.Attachment]:
    errands, children = set(), []
    # A child of a fork's source counts only if the fork keeps its result. Any other may still be running.
    sources_children = {}
    async for event in follow(connection, run_id, 0, _TYPES):
        if not isinstance(event, types.Event) or not event.call:
            continue
        call, made = event.call.id, []
        match event.payload:
            case types.ToolStarted(purpose=purpose) if purpose:
                errands.add(call)
            case types.ToolStarted(child_run_id=child) if child and event.inherited:
                sources_children[call] = child
            case types.ToolStarted(child_run_id=child) if child:
                children.append(child)
            case types.ToolCompleted(name=name) if call not in errands and name != "read_file":
                made = event.payload.attachments
                if event.inherited and call in sources_children:
                    children.append(sources_children[call])
            case types.CommandCompleted():
                made = event.payload.attachments
        for file in made:
            yield file
    for child in children:
        try:
            async for file in _files_of(connection, child):
                yield file
        except ApiError as error:
            # A child that was refused, or cancelled before it began, is no run.
            if error.code != grpc.StatusCode.NOT_FOUND:
                raise
