"""Appeals a fine at the library example with the official A2A client, streamed and not, and prints what it heard."""

import asyncio
import json
import os
from typing import Any

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, create_client
from a2a.helpers import get_stream_response_text, get_text_parts, new_data_part, new_message, new_text_part
from a2a.types import CancelTaskRequest, GetTaskRequest, Part, Role, SendMessageRequest, TaskState
from a2a.utils.errors import InvalidParamsError

URL = f"{os.environ['BATON_URL']}/v1/projects/test/a2a"


async def send(client: Client, part: Part, task_id: str | None = None) -> tuple[str, str]:
    """Gives the task's id and the reply."""
    message = new_message([part], role=Role.ROLE_USER, task_id=task_id)
    task, texts = "", []
    async for event in client.send_message(SendMessageRequest(message=message)):
        if event.HasField("task"):
            task = event.task.id
            texts += get_text_parts(event.task.status.message.parts)
            texts += [text for artifact in event.task.artifacts for text in get_text_parts(artifact.parts)]
        else:
            texts.append(get_stream_response_text(event))
    return task, "".join(texts)


async def appeal(client: Client) -> dict[str, Any]:
    task_id, reply = await send(client, new_text_part("I want to appeal a fine"))
    replies = [reply]
    for text in ["M-5521", "4 dollars", "I was in hospital"]:
        replies.append((await send(client, new_text_part(text), task_id))[1])
    task = await client.get_task(GetTaskRequest(id=task_id, history_length=2))
    return {"id": task_id, "replies": replies, "state": TaskState.Name(task.status.state), "history": len(task.history)}


async def hand_off(client: Client) -> dict[str, Any]:
    def handoff(amount: object) -> Part:
        return new_data_part({"agent": "Fines_Desk", "handoff": {"member_number": "M-7", "fine_amount": amount}})

    refusal = None
    try:
        await send(client, handoff("a lot"))
    except InvalidParamsError as error:
        refusal = str(error)
    task_id, reply = await send(client, handoff(3))
    task = await client.cancel_task(CancelTaskRequest(id=task_id))
    return {"id": task_id, "refusal": refusal, "reply": reply, "state": TaskState.Name(task.status.state)}


async def main() -> None:
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {os.environ['BATON_API_KEY']}"}, timeout=60
    ) as http:
        card = await A2ACardResolver(http, URL).get_agent_card()
        runs = []
        for streaming in [True, False]:
            client = await create_client(card, ClientConfig(httpx_client=http, streaming=streaming))
            runs.append({"appeal": await appeal(client), "handoff": await hand_off(client)})
    print(json.dumps({"skills": [skill.id for skill in card.skills], "runs": runs}))


asyncio.run(main())
