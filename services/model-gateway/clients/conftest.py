"""Starts `runmesh dev`, the binary that RUNMESH names, in front of the stand-in providers."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Iterator

import anthropic
import openai
import pytest

from upstream import Upstream

TOKEN = "token-of-the-clients"
MODELS = ["chat/qwen", "responses/gpt-5", "messages/claude-sonnet-4-5", "gemini/gemini-3-pro"]


@pytest.fixture(scope="session")
def upstream() -> Iterator[Upstream]:
    with Upstream() as server:
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="session")
def address(upstream: Upstream, tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    kinds = {"chat": "openai", "responses": "openai-responses", "messages": "anthropic", "gemini": "gemini"}
    base = f"http://127.0.0.1:{upstream.server_port}"
    providers = {name: {"kind": kind, "base_url": f"{base}/{name}/v1"} for name, kind in kinds.items()}
    providers["chat"]["server"] = "openrouter"
    config = {
        "models": {
            "providers": providers,
            "aliases": {"fallback": ["chat/status-500", "messages/claude-sonnet-4-5"]},
            "prices": {"chat/dear": {"input": 1e6, "output": 1e6}}
            | {f"{name}/*": {"input": 0.1, "output": 0.1} for name in kinds},
        },
        "budgets": {"daily": {"usd": 5}},
    }
    folder = tmp_path_factory.mktemp("mesh")
    (folder / "runmesh.yaml").write_text(json.dumps(config))
    ports = [f"--{name}=127.0.0.1:0" for name in ("http", "grpc", "nats")]
    command = [os.environ["RUNMESH"], "dev", "--data=data", *ports]
    with subprocess.Popen(command, cwd=folder, env={"RUNMESH_TOKEN": TOKEN}, stdout=subprocess.PIPE, text=True) as mesh:
        try:
            assert mesh.stdout
            for line in mesh.stdout:
                if ready := re.search(r"http://127\.0\.0\.1:\d+", line):
                    break
            else:
                pytest.fail("runmesh dev ended before it was ready")
            yield ready[0]
        finally:
            mesh.terminate()


@pytest.fixture(params=MODELS)
def model(request: pytest.FixtureRequest) -> str:
    return str(request.param)


# Strict validation makes a client refuse a reply that lacks a field which its types require.
@pytest.fixture
def gpt(address: str) -> openai.OpenAI:
    return openai.OpenAI(base_url=f"{address}/v1", api_key=TOKEN, timeout=60, _strict_response_validation=True)


@pytest.fixture
def claude(address: str) -> anthropic.Anthropic:
    return anthropic.Anthropic(base_url=address, api_key=TOKEN, timeout=60, _strict_response_validation=True)
