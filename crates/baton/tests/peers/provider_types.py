"""Checks model requests, and the replies that the tests play, against the types in the providers' official SDKs.

Reads a list of exchanges as JSON, and prints the protocols that it has checked.
"""

import json
import re
import sys
import types
import typing
from collections import abc

import anthropic.types as claude
import botocore.session
import typing_extensions
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters
from google.genai import types as gemini
from openai.types import chat, responses
from pydantic import TypeAdapter

WRAPPERS = (typing.Annotated, typing_extensions.Required, typing_extensions.NotRequired)
BEDROCK = botocore.session.get_session().get_service_model("bedrock-runtime")


def fits(value, hint):
    """Stricter than pydantic, which skips unknown keys and checks an Iterable only when it is read."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in WRAPPERS:
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, option) for option in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, arguments[1]) for item in value.values())
    if origin is not None:
        is_list = origin in (list, abc.Iterable, abc.Sequence) or origin.__name__ == "SequenceNotStr"
        return is_list and isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(hint):
        keys = typing_extensions.get_type_hints(hint, include_extras=True)
        required = {key for key, own in keys.items() if typing.get_origin(own) is typing_extensions.Required}
        if not isinstance(value, dict) or not required <= value.keys() <= keys.keys():
            return False
        return all(fits(item, keys[key]) for key, item in value.items())
    return isinstance(value, (int, float) if hint is float else hint)


def check_schema(schema):
    """The SDKs take any object as a schema, and the services do not."""
    assert "type" in schema or "anyOf" in schema, schema
    assert schema.get("type") != "array" or "items" in schema, schema
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties", {})), schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", [])]
    for part in inner + ([schema["items"]] if "items" in schema else []):
        check_schema(part)


def check_chat(body, exchange):
    # OpenAI has no such field. It goes back only to the servers that sent it.
    for message in body["messages"]:
        message.pop("reasoning_content", None)
    assert fits(body, chat.CompletionCreateParams)
    for event in exchange["events"]:
        chat.ChatCompletionChunk.model_validate(event)
    return [tool["function"]["parameters"] for tool in body["tools"]]


def check_responses(body, exchange):
    assert fits(body, responses.ResponseCreateParams) and body["store"] is False
    for event in exchange["events"]:
        TypeAdapter(responses.ResponseStreamEvent).validate_python(event)
    return [tool["parameters"] for tool in body["tools"]]


def check_messages(body, exchange):
    assert fits(body, claude.MessageCreateParams) and exchange["headers"]["anthropic-version"]
    if "thinking" in body:
        assert 1024 <= body["thinking"]["budget_tokens"] < body["max_tokens"] and "tool_choice" not in body
    for event in exchange["events"]:
        TypeAdapter(claude.RawMessageStreamEvent).validate_python(event)
    return [tool["input_schema"] for tool in body["tools"]]


def check_gemini(body, exchange):
    kinds = {
        "systemInstruction": gemini.Content,
        "contents": list[gemini.Content],
        "tools": list[gemini.Tool],
        "toolConfig": gemini.ToolConfig,
        "generationConfig": gemini.GenerationConfig,
    }
    for key, part in body.items():
        TypeAdapter(kinds[key]).validate_json(json.dumps(part))
    for event in exchange["events"]:
        gemini.GenerateContentResponse.model_validate_json(json.dumps(event))
    return [tool["parametersJsonSchema"] for tool in body["tools"][0]["functionDeclarations"]]


def check_converse(body, exchange):
    validate_parameters(body | {"modelId": "m"}, BEDROCK.operation_model("ConverseStream").input_shape)
    for event in exchange["events"]:
        validate_parameters(event, BEDROCK.shape_for("ConverseStreamOutput"))

    headers = exchange["headers"]
    found = re.search(r"/([^/]+)/bedrock/.*SignedHeaders=([^,]+), ?Signature=(\w+)", headers["authorization"])
    region, signed, signature = found.groups()
    request = AWSRequest("POST", exchange["url"], {name: headers[name] for name in signed.split(";")}, exchange["body"])
    request.context["timestamp"] = headers["x-amz-date"]
    signer = SigV4Auth(Credentials("AKID", "secret"), "bedrock", region)
    assert signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request) == signature
    return [tool["toolSpec"]["inputSchema"]["json"] for tool in body["toolConfig"]["tools"]]


CHECKS = {
    "chat": check_chat,
    "responses": check_responses,
    "messages": check_messages,
    "gemini": check_gemini,
    "converse": check_converse,
}

assert not fits({"model": "m", "messages": [{"role": "user", "text": "Hi"}]}, chat.CompletionCreateParams)
exchanges = json.load(sys.stdin)
for exchange in exchanges:
    try:
        for schema in CHECKS[exchange["protocol"]](json.loads(exchange["body"]), exchange):
            check_schema(schema)
    except Exception as error:
        error.add_note(f"in {exchange['body']}")
        raise
print(*sorted({exchange["protocol"] for exchange in exchanges}))
