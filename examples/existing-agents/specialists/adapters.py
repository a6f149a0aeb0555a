"""Puts the two agents behind Baton. Each adapter takes a session and a message, and gives Baton's reply object."""

from functools import cache

from agents import Runner, SQLiteSession
from endpoint import Reply, endpoint
from langchain_core.messages import HumanMessage, ToolMessage
from lost_luggage import Claim, agent
from rebooking import graph
from starlette.applications import Starlette

sessions = cache(SQLiteSession)


async def rebook(session_id: str, text: str) -> Reply:
    state = await graph.ainvoke({"messages": [HumanMessage(text)]}, {"configurable": {"thread_id": session_id}})
    *earlier, answer = state["messages"]
    if isinstance(earlier[-1], ToolMessage) and earlier[-1].status == "success":
        return {"status": "complete", "text": answer.text, "values": {"departure": earlier[-1].text}}
    return {"status": "continue", "text": answer.text}


async def trace_bag(session_id: str, text: str) -> Reply:
    claim = Claim()
    result = await Runner.run(agent, text, session=sessions(session_id), context=claim)
    if claim.number:
        return {"status": "complete", "text": result.final_output, "values": {"claim_number": claim.number}}
    return {"status": "continue", "text": result.final_output}


app = Starlette(routes=[endpoint("/rebooking", rebook), endpoint("/lost-luggage", trace_bag)])
