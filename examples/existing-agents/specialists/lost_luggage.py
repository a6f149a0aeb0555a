"""An OpenAI Agents SDK agent that takes claims for lost bags. It knows nothing of Baton."""

from dataclasses import dataclass

from agents import Agent, RunContextWrapper, function_tool, set_default_openai_api, set_tracing_disabled

# Most servers that imitate OpenAI have only this API.
set_default_openai_api("chat_completions")
# The SDK would otherwise send a copy of each conversation to OpenAI.
set_tracing_disabled(True)

# Stands in for the airline's baggage system.
lost_bags: list[str] = []


@dataclass
class Claim:
    number: str | None = None


@function_tool
def file_claim(run: RunContextWrapper[Claim], description: str) -> str:
    """Files a claim for a lost bag, and gives its number."""
    lost_bags.append(description)
    run.context.number = f"BAG-{len(lost_bags)}"
    return run.context.number


agent = Agent[Claim](
    name="Lost luggage",
    instructions="You trace lost bags. Ask what the bag looks like, call file_claim, and say where we will write.",
    tools=[file_claim],
)
