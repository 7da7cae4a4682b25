"""The settings of a sandbox for direct use."""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

from runmesh._values import Seconds, duration
from runmesh.sandbox.v1.sandbox_pb2 import CreateSandboxRequest
from runmesh.sandbox.v1.settings_pb2 import HostRule, Limits, Network


class SandboxSettings(TypedDict, total=False):
    provider: str
    image: str
    from_snapshot: str
    """A run's id, or NAME or NAME@VERSION for a workflow's latest."""
    lifetime: Seconds
    """The default is an hour."""
    env: Mapping[str, str]
    labels: Mapping[str, str]
    secrets: Sequence[str]
    """The names of the secrets that become variables."""
    desktop: bool
    memory: int
    """In bytes, as `disk` is."""
    disk: int
    pids: int
    cpus: float
    allow: Sequence[str] | Mapping[str, Mapping[str, str]]
    """The hosts that it may reach, or each with the headers that are added outside it."""
    allow_subnets: Sequence[str]
    deny_subnets: Sequence[str]


def create_request(settings: SandboxSettings) -> CreateSandboxRequest:
    rest: dict[str, Any] = dict(settings)
    for key in ("secrets", "allow", "allow_subnets", "deny_subnets"):
        if isinstance(rest.get(key), str):
            rest[key] = [rest[key]]

    def take(*keys: str) -> dict[str, Any]:
        return {key: rest.pop(key) for key in keys if key in rest}

    limits, network = take("memory", "disk", "pids", "cpus"), take("allow", "allow_subnets", "deny_subnets")
    if allow := network.pop("allow", None):
        headers = allow if isinstance(allow, Mapping) else {}
        network["allow"] = [HostRule(host=host, headers=headers.get(host)) for host in allow]
    rest["from"] = rest.pop("from_snapshot", "")
    rest["lifetime"] = duration(rest.get("lifetime"))
    return CreateSandboxRequest(
        limits=Limits(**limits) if limits else None, network=Network(**network) if network else None, **rest
    )
