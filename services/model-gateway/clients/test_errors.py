"""A failure becomes the exception that each client has for it, after the right number of tries."""

from collections.abc import Callable
from typing import Any

import anthropic
import openai
import pytest

from upstream import Upstream

HISTORY: Any = [{"role": "user", "content": "Hi"}]

Ask = Callable[[str], object]
Failure = openai.APIError | anthropic.APIError


@pytest.fixture(params=["chat", "responses", "messages"])
def api(request: pytest.FixtureRequest) -> str:
    return str(request.param)


@pytest.fixture
def ask(api: str, gpt: openai.OpenAI, claude: anthropic.Anthropic) -> Ask:
    """Streams a model's answer to its end."""
    asks: dict[str, Ask] = {
        "chat": lambda model: list(gpt.chat.completions.create(model=model, messages=HISTORY, stream=True)),
        "responses": lambda model: list(gpt.responses.create(model=model, input=HISTORY, stream=True)),
        "messages": lambda model: list(
            claude.messages.create(model=model, messages=HISTORY, max_tokens=9, stream=True)
        ),
    }
    return asks[api]


def exception(api: str, name: str) -> type[Failure]:
    kind: type[Failure] = getattr(anthropic if api == "messages" else openai, name)
    return kind


@pytest.mark.parametrize(
    ("model", "name", "text", "tries"),
    [
        ("chat/status-400", "BadRequestError", "invalid_request_error", 1),
        ("chat/status-401", "InternalServerError", "provider_misconfigured", 1),
        ("chat/status-404", "NotFoundError", "model_not_found", 1),
        ("chat/status-429", "RateLimitError", "rate_limit_exceeded", 3),
        ("chat/status-503", "InternalServerError", "provider_unavailable", 3),
        ("chat/dear", "APIStatusError", "budget_exceeded", 0),
        ("nonesuch", "NotFoundError", "model_not_found", 0),
        ("chat/breaks", "APIError", "chat/breaks", 1),
    ],
)
def test_failures(api: str, ask: Ask, upstream: Upstream, model: str, name: str, text: str, tries: int) -> None:
    upstream.bodies.clear()
    with pytest.raises(exception(api, name)) as failure:
        ask(model)
    assert isinstance(failure.value, Failure) and text in str(failure.value.body)
    assert len(upstream.bodies) == tries


def test_a_wrong_token(api: str, ask: Ask, gpt: openai.OpenAI, claude: anthropic.Anthropic) -> None:
    gpt.api_key = claude.api_key = "wrong"
    with pytest.raises(exception(api, "AuthenticationError"), match="the token is not valid"):
        ask("chat/qwen")


def test_a_field_is_refused_by_name(gpt: openai.OpenAI) -> None:
    with pytest.raises(openai.BadRequestError) as refusal:
        gpt.responses.create(model="chat/qwen", input="Hi", previous_response_id="resp_1")
    assert (refusal.value.param, refusal.value.code) == ("previous_response_id", "unsupported_parameter")


def test_a_request_over_the_limit(claude: anthropic.Anthropic) -> None:
    with pytest.raises(anthropic.RequestTooLargeError, match="limits.model_request"):
        claude.messages.create(model="chat/qwen", max_tokens=9, messages=[{"role": "user", "content": "a" * 2**25}])
