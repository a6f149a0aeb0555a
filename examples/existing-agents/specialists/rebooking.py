"""A LangGraph agent that changes flights. It knows nothing of Baton."""

import os

from langchain_core.messages import BaseMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

INSTRUCTIONS = "You rebook airline passengers. Ask which day they want to fly, then call change_flight."

# Stands in for the airline's booking system.
departures: dict[str, str] = {}


@tool
def change_flight(booking_reference: str, day: str) -> str:
    """Moves a booking to the morning flight on a day, and gives the new departure."""
    departures[booking_reference] = f"{day} at 09:40"
    return departures[booking_reference]


model = ChatOpenAI(model=os.environ["OPENAI_DEFAULT_MODEL"]).bind_tools([change_flight])


async def think(state: MessagesState) -> dict[str, list[BaseMessage]]:
    return {"messages": [await model.ainvoke([SystemMessage(INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState)
builder.add_node("think", think)
builder.add_node("tools", ToolNode([change_flight]))
builder.add_edge(START, "think")
builder.add_conditional_edges("think", tools_condition)
builder.add_edge("tools", "think")
graph = builder.compile(checkpointer=InMemorySaver())
