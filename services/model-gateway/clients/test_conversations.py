"""Each API, streaming and not, goes through a round of tool calls with each kind of provider."""

import json
from typing import Any

import anthropic
import openai
import pydantic
import pytest

from upstream import ARGUMENTS, RESULT, SIGNATURE, TEXT, THOUGHT, Upstream

QUESTION: Any = {"role": "user", "content": "How is it outside?"}
SCHEMA: Any = {"type": "object", "properties": {"city": {"type": "string"}, "id": {"type": "integer"}}}
ANSWER = "".join(TEXT)

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def assert_sent_back(upstream: Upstream) -> None:
    assert SIGNATURE in upstream.bodies[-1]
    assert "9007199254740993" in upstream.bodies[-1]
    assert "runmesh1." not in upstream.bodies[-1]


@both_ways
def test_chat_completions(gpt: openai.OpenAI, upstream: Upstream, model: str, stream: bool) -> None:
    history = [QUESTION]
    tools: Any = [{"type": "function", "function": {"name": "weather", "parameters": SCHEMA}}]

    def ask() -> openai.types.chat.ChatCompletion:
        if not stream:
            return gpt.chat.completions.create(model=model, messages=history, tools=tools)
        with gpt.chat.completions.stream(
            model=model, messages=history, tools=tools, stream_options={"include_usage": True}
        ) as events:
            return events.get_final_completion()

    first = ask().choices[0]
    assert first.finish_reason == "tool_calls"
    assert first.message.to_dict()["reasoning_content"] == THOUGHT
    calls = [call for call in first.message.tool_calls or [] if call.type == "function"]
    assert [json.loads(call.function.arguments) for call in calls] == ARGUMENTS

    history += [first.message, *({"role": "tool", "tool_call_id": call.id, "content": RESULT} for call in calls)]
    second = ask()
    assert (second.choices[0].message.content, second.choices[0].finish_reason) == (ANSWER, "stop")
    assert second.usage and second.usage.prompt_tokens_details
    assert (second.usage.total_tokens, second.usage.prompt_tokens_details.cached_tokens) == (107, 60)
    assert_sent_back(upstream)


@both_ways
def test_responses(gpt: openai.OpenAI, upstream: Upstream, model: str, stream: bool) -> None:
    history = [QUESTION]
    tools: Any = [{"type": "function", "name": "weather", "parameters": SCHEMA}]

    def ask() -> openai.types.responses.Response:
        if not stream:
            return gpt.responses.create(model=model, input=history, tools=tools)
        with gpt.responses.stream(model=model, input=history, tools=tools) as events:
            text = "".join(event.delta for event in events if event.type == "response.output_text.delta")
            assert text == events.get_final_response().output_text
            return events.get_final_response()

    first = ask().output
    assert first[0].type == "reasoning" and first[0].summary[0].text == THOUGHT
    calls = [item for item in first if item.type == "function_call"]
    assert [json.loads(call.arguments) for call in calls] == ARGUMENTS

    history += [*first, *({"type": "function_call_output", "call_id": c.call_id, "output": RESULT} for c in calls)]
    second = ask()
    assert (second.output_text, second.status, second.model) == (ANSWER, "completed", model)
    assert second.usage
    assert (second.usage.total_tokens, second.usage.input_tokens_details.cached_tokens) == (107, 60)
    assert_sent_back(upstream)


@both_ways
def test_messages(claude: anthropic.Anthropic, upstream: Upstream, model: str, stream: bool) -> None:
    history = [QUESTION]
    request: Any = {
        "model": model,
        "messages": history,
        "max_tokens": 4000,
        "thinking": {"type": "enabled", "budget_tokens": 2000},
        "tools": [{"name": "weather", "input_schema": SCHEMA}],
    }

    def ask() -> anthropic.types.Message:
        if not stream:
            whole: anthropic.types.Message = claude.messages.create(**request)
            return whole
        with claude.messages.stream(**request) as events:
            return events.get_final_message()

    first = ask()
    assert first.stop_reason == "tool_use"
    assert first.content[0].type == "thinking" and first.content[0].thinking == THOUGHT
    calls = [block for block in first.content if block.type == "tool_use"]
    assert [call.input for call in calls] == ARGUMENTS

    results = [{"type": "tool_result", "tool_use_id": call.id, "content": RESULT} for call in calls]
    history += [{"role": "assistant", "content": first.content}, {"role": "user", "content": results}]
    second = ask()
    assert second.content[-1].type == "text"
    assert (second.content[-1].text, second.stop_reason) == (ANSWER, "end_turn")
    assert (second.usage.input_tokens, second.usage.cache_read_input_tokens, second.usage.output_tokens) == (40, 60, 7)
    assert_sent_back(upstream)


def test_reasoning_goes_to_no_other_model(gpt: openai.OpenAI, upstream: Upstream) -> None:
    tools: Any = [{"type": "function", "function": {"name": "weather"}}]
    said = gpt.chat.completions.create(model="gemini/gemini-3-pro", messages=[QUESTION], tools=tools).choices[0].message
    results = [{"role": "tool", "tool_call_id": call.id, "content": RESULT} for call in said.tool_calls or []]
    history: Any = [QUESTION, said, *results]
    gpt.chat.completions.create(model="messages/claude-sonnet-4-5", messages=history, tools=tools)
    assert RESULT in upstream.bodies[-1]
    assert SIGNATURE not in upstream.bodies[-1] and THOUGHT not in upstream.bodies[-1]


class Forecast(pydantic.BaseModel):
    sky: str


def test_structured_output(gpt: openai.OpenAI, claude: anthropic.Anthropic, upstream: Upstream, model: str) -> None:
    chat = gpt.chat.completions.parse(model=model, messages=[QUESTION], response_format=Forecast)
    response = gpt.responses.parse(model=model, input=[QUESTION], text_format=Forecast)
    message = claude.messages.parse(model=model, messages=[QUESTION], max_tokens=99, output_format=Forecast)
    assert chat.choices[0].message.parsed == response.output_parsed == message.parsed_output == Forecast(sky="clear ☀")
    assert all("sky" in body for body in upstream.bodies[-3:])


def test_an_alias_falls_back(gpt: openai.OpenAI) -> None:
    whole = gpt.chat.completions.with_raw_response.create(model="fallback", messages=[QUESTION])
    assert whole.headers["runmesh-model"] == whole.parse().model == "messages/claude-sonnet-4-5"
    assert whole.headers["runmesh-call-id"]
    chunks = gpt.chat.completions.create(model="fallback", messages=[QUESTION], stream=True)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == ANSWER


def test_models_and_counts(gpt: openai.OpenAI, claude: anthropic.Anthropic) -> None:
    assert "fallback" in [model.id for model in gpt.models.list()]
    assert [model.id for model in claude.models.list()] == [model.id for model in gpt.models.list()]
    assert gpt.models.retrieve("chat/dear").id == claude.models.retrieve("chat/dear").id == "chat/dear"
    assert 0 < claude.messages.count_tokens(model="fallback", messages=[QUESTION]).input_tokens < 50
