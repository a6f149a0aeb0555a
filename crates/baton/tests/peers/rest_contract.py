"""Checks requests of `PROTOCOL: rest` with the Standard Webhooks library, and against the published schema."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator
from standardwebhooks import Webhook

SCHEMA = json.loads((Path(__file__).parents[4] / "docs/remote-agent.schema.json").read_text())


def validate(document: object, definition: str) -> None:
    Draft202012Validator({"$defs": SCHEMA["$defs"], "$ref": f"#/$defs/{definition}"}).validate(document)


Draft202012Validator.check_schema(SCHEMA)
given = json.load(sys.stdin)
bodies = [Webhook(given["secret"]).verify(request["body"], request["headers"]) for request in given["requests"]]
for body in bodies:
    validate(body, "request")
for reply in given["replies"]:
    validate(reply, "event")
print(*(body["type"] for body in bodies))
