"""Talks with the library example through `baton_client`, which openapi-python-client has just generated."""

import json
import os
from typing import Any

from baton_client import AuthenticatedClient, models
from baton_client.api.conversations import create_conversation, list_messages, send_message
from baton_client.api.traces import list_traces

client = AuthenticatedClient(base_url=os.environ["BATON_URL"], token=os.environ["BATON_API_KEY"])


def start(**fields: Any) -> models.Started:
    new = models.NewConversation.from_dict({"project": "test", **fields})
    started = create_conversation.sync(client=client, body=new)
    assert isinstance(started, models.Started), started
    return started


def say(conversation: str, text: str) -> models.Reply:
    reply = send_message.sync(conversation, client=client, body=models.NewMessage(text=text))
    assert isinstance(reply, models.Reply), reply
    return reply


def stored_events(conversation: str) -> list[str]:
    """Reads the event stream into the generated types, up to the end of the conversation."""
    types = {
        "message": models.ClientEventMessage,
        "agent_changed": models.ClientEventAgentChanged,
        "turn_completed": models.ClientEventTurnCompleted,
    }
    events = []
    with client.get_httpx_client().stream("GET", f"/v1/conversations/{conversation}/events?after=0") as stream:
        for line in stream.iter_lines():
            if not line.startswith("data:"):
                continue
            data = json.loads(line.removeprefix("data:"))
            event = types[data["type"]].from_dict(data)
            assert event.seq == len(events) + 1 and not event.additional_properties, event
            events.append(event.type_.value)
            if isinstance(event, models.ClientEventTurnCompleted) and event.status == models.Status.COMPLETED:
                break
    return events


appeal = start(values={"member_number": "M-5521"}, metadata={"branch": "north"})
replies = [say(appeal.id, text) for text in ["I want to appeal a fine", "4 dollars", "I was in hospital"]]
handed = start(agent="Fines_Desk", handoff={"member_number": "M-7", "fine_amount": 3})
receipt = list_traces.sync(client=client, conversation_id=appeal.id, type_="handoff").data[0]
problem = send_message.sync(handed.id, client=client, body=models.NewMessage(text=" "))
heard = {
    "last": replies[-1].messages[0].text,
    "handed": handed.messages[0].text,
    "receipt": receipt.to_dict()["data"]["context"],
    "transcript": len(list_messages.sync(appeal.id, client=client).data),
    "events": stored_events(appeal.id),
    "problem": problem.code,
}
print(json.dumps(heard))
