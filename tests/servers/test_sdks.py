"""The official SDKs, validating every field, against a gateway that serves sdks.toml."""

import json
import os
import re
from datetime import UTC, datetime

import anthropic
import openai
import pytest

URL = os.environ["GATEWAY_URL"]
OPTIONS = {"api_key": "any", "max_retries": 0, "_strict_response_validation": True}
OPENAI = openai.OpenAI(base_url=f"{URL}/v1", **OPTIONS)
ANTHROPIC = anthropic.Anthropic(base_url=URL, **OPTIONS)

PROMPT = "the " * 100
MESSAGES = [{"role": "user", "content": PROMPT}]
SCHEMA = {"type": "object", "properties": {"n": {"const": 7}}, "required": ["n"]}


def chat(model, stream, limit=100, **options):
    """Each of these three gives the text, the input and output tokens, and why the reply ended."""
    request = {"model": model, "messages": MESSAGES, "max_completion_tokens": limit, **options}
    if stream:
        usage = {"include_usage": True}
        *chunks, last = OPENAI.chat.completions.create(**request, stream=True, stream_options=usage)
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
        reason = chunks[-1].choices[0].finish_reason
    else:
        last = OPENAI.chat.completions.create(**request)
        text, reason = last.choices[0].message.content, last.choices[0].finish_reason
    return text, last.usage.prompt_tokens, last.usage.completion_tokens, reason


def responses(model, stream, limit=100, **options):
    request = {"model": model, "input": PROMPT, "max_output_tokens": limit, **options}
    if stream:
        with OPENAI.responses.stream(**request) as events:
            events = list(events)
        reply = events[-1].response
        assert "".join(getattr(event, "delta", "") for event in events) == reply.output_text
        assert [event.sequence_number for event in events] == list(range(len(events)))
    else:
        reply = OPENAI.responses.create(**request)
    return reply.output_text, reply.usage.input_tokens, reply.usage.output_tokens, reply.status


def messages(model, stream, limit=100, **options):
    request = {"model": model, "messages": MESSAGES, "max_tokens": limit, **options}
    if stream:
        with ANTHROPIC.messages.stream(**request) as events:
            reply = events.get_final_message()
    else:
        reply = ANTHROPIC.messages.create(**request)
    usage = reply.usage
    sent = usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens
    return reply.content[0].text, sent, usage.output_tokens, reply.stop_reason


every_format = pytest.mark.parametrize("call", [chat, responses, messages])
streamed_or_not = pytest.mark.parametrize("stream", [False, True])


@every_format
@streamed_or_not
def test_a_reply_has_the_scenarios_length(call, stream):
    text, sent, received, reason = call("any", stream)
    assert (len(text.split()), sent, received) == (12, 100, 12)
    assert reason in {"stop", "completed", "end_turn"}


@every_format
@streamed_or_not
def test_the_output_limit_is_obeyed(call, stream):
    text, _, received, reason = call("any", stream, limit=5)
    assert (len(text.split()), received) == (5, 5)
    assert reason in {"length", "incomplete", "max_tokens"}


@every_format
@streamed_or_not
@pytest.mark.parametrize(
    ("model", "limit", "error", "words"),
    [
        ("small", 100, "RateLimitError", "Limit 50, Requested 100"),
        ("spent", 100, "RateLimitError", "insufficient_quota|enforced_spend_limit_reached"),
        ("short", 100, "BadRequestError", "context_length_exceeded|prompt is too long"),
        ("any", -1, "BadRequestError", "whole number"),
        ("broken", 100, "InternalServerError", "server_error|api_error"),
        ("down", 100, "APIStatusError", "overloaded"),
    ],
)
def test_errors_raise_their_own_types(call, stream, model, limit, error, words):
    with pytest.raises(getattr(anthropic if call is messages else openai, error)) as caught:
        call(model, stream, limit)
    assert re.search(words, str(caught.value.body))


@every_format
@streamed_or_not
@pytest.mark.parametrize(("model", "words"), [("cut", "Protocol|Connection"), ("hung", "Timeout")])
def test_a_broken_reply_is_an_error(call, stream, model, words):
    with pytest.raises(Exception) as caught:
        call(model, stream, timeout=0.3 if model == "hung" else 30)
    assert any(word in caught.typename for word in words.split("|"))


def test_openai_limit_headers():
    chat("limited-openai", stream=False)
    with pytest.raises(openai.RateLimitError) as caught:
        chat("limited-openai", stream=False)
    headers = caught.value.response.headers
    assert caught.value.code == "rate_limit_exceeded"
    assert headers["x-ratelimit-remaining-requests"] == "0"
    assert headers["x-ratelimit-reset-requests"].endswith("s")
    assert 30 < int(headers["retry-after"]) <= 60


def test_anthropic_limit_headers():
    create = ANTHROPIC.messages.with_raw_response.create
    headers = create(model="limited-anthropic", messages=MESSAGES, max_tokens=9).headers
    assert headers["anthropic-ratelimit-requests-limit"] == "1"
    reset = datetime.fromisoformat(headers["anthropic-ratelimit-requests-reset"])
    assert 30 < (reset - datetime.now(UTC)).total_seconds() <= 60


def test_a_client_that_waits_as_told_is_admitted():
    patient = OPENAI.with_options(max_retries=1)
    for _ in range(2):
        assert patient.chat.completions.create(model="brief", messages=MESSAGES).choices


def test_a_forced_tool_is_called_in_every_format():
    function = {"name": "report", "parameters": SCHEMA}
    tools = [{"type": "function", "function": function}]
    with OPENAI.chat.completions.stream(
        model="any", messages=MESSAGES, tools=tools, tool_choice="required"
    ) as events:
        call = events.get_final_completion().choices[0].message.tool_calls[0].function
    assert (call.name, json.loads(call.arguments)) == ("report", {"n": 7})

    tools = [{"type": "function", **function}]
    with OPENAI.responses.stream(
        model="any", input=PROMPT, tools=tools, tool_choice="required"
    ) as events:
        call = events.get_final_response().output[0]
    assert (call.name, json.loads(call.arguments)) == ("report", {"n": 7})

    tools = [{"name": "report", "input_schema": SCHEMA}]
    with ANTHROPIC.messages.stream(
        model="any", messages=MESSAGES, max_tokens=99, tools=tools, tool_choice={"type": "any"}
    ) as events:
        call = events.get_final_message().content[0]
    assert (call.name, call.input) == ("report", {"n": 7})


def test_models_are_listed():
    assert "small" in {model.id for model in OPENAI.models.list()}
