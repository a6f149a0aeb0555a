"""A reviewer on the official A2A SDK, for the interop tests. It asks one question, then returns a verdict.

It is served three times: at /polled, /streaming and /pushing, each with a card that says so.
"""

import asyncio
import sys

import httpx
import uvicorn
from a2a.helpers import get_data_parts, new_data_part, new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import (
    BasePushNotificationSender,
    InMemoryPushNotificationConfigStore,
    InMemoryTaskStore,
    TaskUpdater,
)
from a2a.types import AgentCapabilities, AgentCard, AgentInterface
from starlette.applications import Starlette
from starlette.routing import Mount

PORT = int(sys.argv[1])


def updater_of(context: RequestContext, event_queue: EventQueue) -> TaskUpdater:
    assert context.task_id and context.context_id
    return TaskUpdater(event_queue, context.task_id, context.context_id)


class Reviewer(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        assert context.message and context.tenant == "north"
        updater = updater_of(context, event_queue)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
            if context.get_user_input() == "a slow review":
                await asyncio.Event().wait()
            caller = get_data_parts(context.message.parts)[0]["handoff"]["handoff_from"]
            question = new_text_part(f"{caller} sent you. Was the card with you?")
            for place, chunk in enumerate(["You", " owe ", "1", "0", "0", "0", "."]):
                await updater.add_artifact([new_text_part(chunk)], artifact_id="balance", append=place > 0)
            await updater.requires_input(updater.new_agent_message([question]))
            return
        await updater.start_work()
        verdict = {"returnValues": {"verdict": f"cleared after {context.get_user_input()}"}}
        await updater.add_artifact([new_text_part("Reviewed."), new_data_part(verdict)])
        await updater.complete()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await updater_of(context, event_queue).cancel()
        print("cancelled a task", flush=True)


def mount(path: str, capabilities: AgentCapabilities) -> Mount:
    url = f"http://127.0.0.1:{PORT}{path}/rpc"
    interface = AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version="1.0", tenant="north")
    card = AgentCard(name="Reviewer", supported_interfaces=[interface], capabilities=capabilities)
    configs = InMemoryPushNotificationConfigStore()
    sender = BasePushNotificationSender(httpx.AsyncClient(trust_env=False), configs)
    handler = DefaultRequestHandler(
        Reviewer(), InMemoryTaskStore(), card, push_config_store=configs, push_sender=sender
    )
    return Mount(path, routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/rpc")])


mounts = [
    mount("/polled", AgentCapabilities()),
    mount("/streaming", AgentCapabilities(streaming=True)),
    mount("/pushing", AgentCapabilities(push_notifications=True)),
]
uvicorn.run(Starlette(routes=mounts), host="127.0.0.1", port=PORT)
