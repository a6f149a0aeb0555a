//! The ways out of an agent: handoffs, delegates, escalation and completion.

use super::takes::*;
use super::{Keys, REPLY, ignored, key, refused, retired};

const HISTORY: &str = "`none`, `summary_only`, `last_N`, `auto` or `full`";
const ON_FAILURE: &str = "`CONTINUE`, `ESCALATE`, or `RESPOND` and a quoted text";
const PRIORITY: &str = "`low`, `medium`, `high` or `critical`";

tables! {
    ROUTE in "a route" + CROSSING + REMOTE_PLACE = [
        key("TO", AGENT, "Who takes over.").required(),
        key("WHEN", WHEN, "When it is taken. `true` is the fallback. With none, only a `HANDOFF` action or a model takes it."),
        key("ENABLED_WHEN", CONDITION, "While it is false the route is not on offer at all.").or("always"),
        key("PRIORITY", NUMBER, "For people. Routes are tried in written order."),
        key("CONTEXT", BLOCK, "What crosses."),
        key("RETURN|EXPECT_RETURN", FLAG, "The caller waits, and gets the conversation back.").or("`false`"),
        key("ON_RETURN", "`continue`, `resume_intent`, a return handler, or a block", "What the caller does then.").or("`continue`"),
        key("ON_FAILURE", ON_FAILURE, "When the handoff is refused or fails."),
        key("REMOTE", BLOCK, "Where an outside agent is, and how to sign in to it."),
        key("ASYNC", FLAG, "The outside agent answers later, by a callback.").or("`false`"),
        key("TIMEOUT|ASYNC_TIMEOUT", SECONDS, "How long an outside agent may take. With `ASYNC` it is for the callback, and at most 30 days.").or("30s, or 300s with `ASYNC`"),
        retired("MAP", "Put it under `ON_RETURN`."),
        retired("SET", "Put it under `CONTEXT`."),
        retired("MEMORY_GRANTS", "Put it under `CONTEXT`."),
        ignored("EXPERIENCE_MODE", "Remove it. Your frontend gets `agent_changed`, and may show it or not."),
    ];

    CROSSING in "a route or its `CONTEXT`" = [
        key("PASS", VARIABLES, "The target gets these."),
        key("SUMMARY", TEMPLATE, "The target gets this text."),
        key("HISTORY", HISTORY, "Which messages it gets. A remote route must say.").or("`full`"),
        key("TRANSCRIPT", "`never` or `on_request`", "Whether its model may fetch the caller's messages.").or("`never`"),
        retired("GRANT_MEMORY", "Write `MEMORY_GRANTS` under `CONTEXT`."),
    ];

    CONTEXT in "`CONTEXT`" + CROSSING = [
        key("SET", ASSIGNMENTS, "Only in `CONTEXT`: values that are worked out for the target."),
        key("MEMORY_GRANTS", LIST, "Only in `CONTEXT`: memory that the target reads as `granted_memory.PATH`."),
    ];

    WINDOW in "`HISTORY`" = [
        key("mode", "one of its words, or `last_n`", "In `HISTORY` as a block: the mode."),
        key("count", NUMBER, "In `HISTORY` as a block: the messages for `last_n`."),
        key("last_n", NUMBER, "In `HISTORY` as a block: both in one."),
    ];

    GRANT in "a grant" = [
        key("path", "a path of `MEMORY`", "In a grant: what is granted.").required(),
        key("access", "`read` or `readwrite`", "In a grant: `readwrite` needs `scope: execution_tree`.").or("`read`"),
    ];

    ON_RETURN in "`ON_RETURN`" = [
        key("action", "`continue` or `resume_intent`", "`resume_intent` routes the user's request again.").or("`continue`"),
        key("resume_with", "`original_handoff_utterance`, `latest_child_user_utterance`, `latest_session_user_utterance` or `forwarded_return_message`", "Which message that is.").or("the original one, or the latest if the child was left unfinished"),
        key("map", "`theirs: ours` entries", "Copies the child's variables. Nothing else comes back as a value."),
        key("set", ASSIGNMENTS, "Runs after `map`."),
        key("handler", HANDLER, "One of `RETURN_HANDLERS`."),
    ];

    RETURN_HANDLER in "a return handler" = [
        key("RESPOND", TEMPLATE, "In a handler: is said once the values are back."),
        key("CLEAR", VARIABLES, "In a handler: are cleared first."),
        key("CONTINUE", FLAG, "In a handler: waits for the user's next message."),
        key("RESUME_INTENT", FLAG, "In a handler: routes the request again, after any `RESPOND`.").or("`false`"),
    ];

    REMOTE_PLACE in "a route or its `REMOTE`" = [
        key("LOCATION", "`local` or `remote`", "Whether the target is an outside agent.").or("`remote` with an `ENDPOINT` or `REMOTE`"),
        key("ENDPOINT", "a URL", "Its address.").or("`url` under `[remote.NAME]` in `baton.toml`"),
        key("PROTOCOL", "`a2a` or `rest`", "How it is spoken to.").or("`a2a`"),
    ];

    REMOTE in "`REMOTE`" + REMOTE_PLACE = [
        key("AUTH", BLOCK, "In `REMOTE`: signs in with the secret that has the target's name."),
        key("TIMEOUT", SECONDS, "In `REMOTE`: for each call.").or("30s"),
    ];

    REMOTE_AUTH in "a remote agent's `AUTH`" = [
        key("type", "`bearer` or `api_key`", "In `AUTH`: how the secret is sent.").or("`bearer`"),
        key("header", NAME, "In `AUTH`: the header for it.").or("`X-API-Key` for `api_key`"),
    ];

    DELEGATE in "a delegate" = [
        key("TO|AGENT", AGENT, "Who does the work.").required(),
        key("WHEN", WHEN, "A condition runs it by itself, once for each set of inputs. A phrase leaves that to the model."),
        key("ENABLED_WHEN", CONDITION, "While it is false the delegate is not on offer.").or("always"),
        key("PURPOSE|SUMMARY", TEMPLATE, "What it is asked to do."),
        key("INPUT|PASS", "`theirs: ours` entries, or a list", "The values that it gets. It gets no messages."),
        key("RETURNS", "`theirs: ours` entries", "The values that come back."),
        key("USE_RESULT", NAME, "The variable for its reply.").or("`delegate_result`"),
        key("TIMEOUT", MILLISECONDS, "For all its calls together.").or("30s"),
        key("ON_FAILURE|ON_FAIL", ON_FAILURE, "When it fails."),
        key("MEMORY_GRANTS", LIST, "As on a route."),
        retired("FAILURE_MESSAGE", "Write `ON_FAILURE: RESPOND \"text\"`."),
        refused("LOCATION|ENDPOINT|PROTOCOL|REMOTE", "Use a remote route with `RETURN: true`."),
        ignored("EXPERIENCE_MODE", "Remove it. A delegate is always out of sight."),
    ];

    ESCALATE in "`ESCALATE`" = [
        key("triggers", LIST, "When a person takes over. An agent with only a goal and no trigger escalates at once."),
        key("context_for_human", VARIABLES, "The person sees these."),
        key("history", HISTORY, "Which of the agent's messages they see.").or("`full`"),
        key("routing", "a block, or a list of them", "Which desk and queue. The first that holds is taken.").or("Baton's own desk"),
        key("on_human_complete", "a list of `IF condition: ACTION`", "What follows the person's `decision`: `CONTINUE`, `COMPLETE`, a step, or `HANDOFF` and an agent."),
        refused("connector_action", "Name a `connection` under `routing`, and give it a `webhook` in `baton.toml`."),
    ];

    TRIGGER in "a trigger" = [
        key("WHEN", WHEN, "In a trigger: when it fires.").required(),
        key("REASON", TEMPLATE, "In a trigger: what the person is told."),
        key("PRIORITY", PRIORITY, "In a trigger: how urgent it is.").or("`medium`"),
        key("TAGS", LIST, "In a trigger: labels for the case."),
        key("SET", ASSIGNMENTS, "In a trigger: runs as it fires."),
    ];

    DESK_ROUTE in "`routing`" = [
        key("id", NAME, "In `routing`: names the entry in the trace."),
        key("when", CONDITION, "In `routing`: when the entry is taken.").or("always"),
        key("connection", NAME, "In `routing`: a desk under `[connections.NAME]` in `baton.toml`.").or("Baton's own desk"),
        key("queue", TEMPLATE, "In `routing`: the queue."),
        key("skills", LIST, "In `routing`: what the person should be able to do."),
        key("priority", NUMBER, "In `routing`: is passed to the desk."),
        key("post_agent", "`end` or `return`", "In `routing`: whether the agent gets the conversation back afterwards.").or("`end`"),
        key("metadata", "templates by name", "In `routing`: is passed to the desk."),
        key("user_info", "templates by name", "In `routing`: the same, about the user."),
        ignored("voice", "Transfer the call in your telephony service, on the desk's webhook."),
        ignored("skill_tags|priority_boost", "Write `skills` and `priority`."),
    ];

    COMPLETION in "an item of `COMPLETE`" + REPLY = [
        key("WHEN", CONDITION, "The first item that holds finishes the agent.").required(),
        key("RESPOND", TEMPLATE, "Its last words.").or("`conversation_complete`"),
        key("SET", ASSIGNMENTS, "Runs first."),
        key("STORE", NAME, "Writes the agent's values to the trace under that name."),
        key("TERMINAL", FLAG, "`false` keeps the conversation open for another request.").or("`true`"),
    ];
}
