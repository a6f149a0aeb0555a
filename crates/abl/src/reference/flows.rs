//! Flows, actions, replies, handlers and rules.

use super::takes::*;
use super::{Keys, ignored, key, refused};

tables! {
    FLOW in "`FLOW`" = [
        key("entry_point", STEP, "Where the flow starts.").or("the first step"),
        key("steps", "a list of steps", "For people, except that the first is the entry. Only `THEN` leads on."),
        key("global_digressions", "a list of digressions", "Apply in every step."),
    ];

    STEP_SETTINGS in "a step" = [
        key("REASONING", FLAG, "`true` has a model run the step.").required(),
        key("DESCRIPTION", TEXT, "For people."),
        key("WHEN", CONDITION, "When it is false, the flow goes straight to the step's `THEN`."),
        key("MAX_ATTEMPTS", "1 to 1,000", "Counts entries, failed answers and corrections. It needs `ON_EXHAUSTED`."),
        key("ON_EXHAUSTED", OUTCOME, "Runs past that count."),
        key("DIGRESSIONS", "a list of digressions", "Apply in this step, before the flow's."),
        key("SUB_INTENTS", "a list of digressions", "The same, and are tried first."),
        key("ON_ACTION", "handlers by a control's id", "The step waits for one of its controls."),
        key("ON_ERROR", "handlers by type", "Come before the agent's."),
        key("MODEL_CONTEXT", TEMPLATE, "What models later read in place of each of the step's replies."),
        key("CONTEXT_UPDATES", "`true`, `false` or a list of variables", "The session variables that a reasoning step's model may write.").or("`true`"),
        refused("USE_BEHAVIOR_PROFILE", "Put `{{#if}}` blocks in the step's `GOAL` or `BEHAVIOR`."),
    ];

    REASONING in "a reasoning step" + FORM_SETTINGS = [
        key("GOAL", TEMPLATE, "What the model should achieve here.").or("the agent's"),
        key("BEHAVIOR", "a template, or a list", "How it should go about that."),
        key("AVAILABLE_TOOLS", TOOLS, "What it may call.").or("all"),
        key("EXIT_WHEN", WHEN, "The step ends when this holds.").or("its first reply that asks nothing"),
        key("MAX_TURNS", "1 to 1,000", "After this many turns without its exit or its fields, `ON_EXHAUSTED` runs, or else the request ends.").or("10"),
        key("GATHER", "a list of fields", "What the model should find out."),
    ];

    ACTION in "a block of actions" + CALL_OPTIONS + REPLY + FORM_SETTINGS + WAY_BACK = [
        key("RESPOND|PRESENT", "a template, or TEMPLATE(name)", "Says it."),
        key("SET", ASSIGNMENTS, "Writes variables, in order. It may be repeated."),
        key("CLEAR", VARIABLES, "Removes their values."),
        key("GATHER|COLLECT", "a list of fields", "Asks for them, and waits. A bare name under `COLLECT` asks again for an earlier field."),
        key("CALL", CALL, "Calls it. The answer is `result`."),
        key("CHECK", CONDITION, "When it is false, runs its `ON_FAIL`, and stops there unless that leads on."),
        key("BRANCHES", "a list of branches", "Runs the first that holds."),
        key("ON_RESULT", "a list of branches", "The same, after the other actions."),
        key("ON_INPUT", "a list of branches", "Waits for a message, which is `input`, and then does the same."),
        key("TRANSFORM", "`list AS item INTO result`, or a block", "Filters, maps, sorts and cuts a list."),
        key("DO", "a list of actions", "Runs them in exactly that order."),
        key("DELEGATE", AGENT, "Runs it out of sight, and keeps its result."),
        key("HANDOFF", AGENT, "Hands the conversation on. Its entry under the agent's `HANDOFF` says what crosses."),
        key("ESCALATE", "a reason, and perhaps PRIORITY and a level", "Asks for a person."),
        key("COMPLETE", FLAG, "Finishes the agent."),
        key("THEN|GOTO|TRANSITION", NEXT, "Where to go, after the other actions.").or("the flow ends"),
        key("RESUME", FLAG, "Ends a digression, and goes back to the step's question."),
        key("RETRY", FLAG, "Runs the step again from its start."),
        key("LOG", "a template, or a block", "Writes to the trace."),
        key("SET_INTERACTION_LANGUAGE", "a tag, or an expression", "Sets the conversation's language."),
        key("CLEAR_INTERACTION_LANGUAGE", "`true`", "Undoes that."),
        refused("AWAIT_ATTACHMENT", "Upload the file in your frontend, and gather its URL."),
        refused("SECURE_INPUT", "Gather a field with `sensitive: true`."),
        refused("PARALLEL", "Make the calls one after another, or use `strategy: parallel` under `MULTI_INTENT`."),
        ignored("STEP_CONSTRAINTS", "Write `CHECK`, or a rule under `CONSTRAINTS`."),
    ];

    CALL_OPTIONS in "a call" = [
        key("WITH", "expressions by parameter", "The arguments.").or("the variable of each parameter's name"),
        key("AS", NAME, "Keeps the result in that variable."),
        key("WHEN", CONDITION, "Indented under `CALL`: skips the call, and its `ON_SUCCESS`, unless this holds."),
        key("ON_SUCCESS", OUTCOME, "Runs after a result."),
        key("ON_FAILURE|ON_FAIL", OUTCOME, "Runs after a failed call, or a false `CHECK`.").or("`ON_ERROR`"),
    ];

    WAY_BACK in "a `HANDOFF` or a `DELEGATE` action" = [
        key("RETURN", FLAG, "After `HANDOFF`: the flow waits, and goes on from here when the target has finished.").or("the route's"),
        key("ON_RETURN", BLOCK, "After `HANDOFF`: takes the place of the route's own. After `DELEGATE`: has `MAP`."),
    ];

    DELEGATE_RETURN in "a delegate's `ON_RETURN`" = [
        key("MAP", "`theirs: ours` entries", "In a delegate's `ON_RETURN`: copies its variables into this agent's."),
    ];

    FORM_SETTINGS in "a step with `GATHER`" = [
        key("PROMPT", TEMPLATE, "Beside `GATHER`: one question in place of the fields' own."),
        key("COMPLETE_WHEN", CONDITION, "Beside `GATHER`: goes on once this holds, even with fields missing."),
        key("CORRECTIONS", FLAG, "Beside `GATHER`: a new value replaces an answer even when the user does not name its field.").or("`false`"),
    ];

    FORM in "a step's `GATHER`" = [
        key("fields", "a list of fields", "Under `GATHER`: the fields, when it has other keys."),
        key("strategy", "`auto`, `hybrid`, `llm`, `pattern` or `ml`", "Under `GATHER`: for each field above it."),
        key("prompt", TEMPLATE, "Under `GATHER`: the same as `PROMPT`."),
        key("message_key", MESSAGE, "Under `GATHER`: a text that takes the place of that prompt."),
    ];

    BRANCH in "a branch" = [
        key("IF|CONDITION|WHEN", CONDITION, "Starts a branch. Its actions follow."),
        key("ELSE", "nothing", "Starts the branch for all other cases."),
    ];

    TRANSFORM in "`TRANSFORM`" = [
        key("SOURCE", EXPRESSION, "The list."),
        key("AS", NAME, "What `FILTER` and `MAP` call each item."),
        key("INTO", NAME, "The variable for the new list."),
        key("FILTER", CONDITION, "Keeps the items for which it holds.").or("all"),
        key("MAP", "an expression, or a block of them", "What each item becomes.").or("itself"),
        key("SORT_BY", "a key, then asc or desc", "Sorts the mapped items."),
        key("LIMIT", NUMBER, "Keeps that many."),
    ];

    LOG in "`LOG`" = [
        key("MESSAGE", TEMPLATE, "In `LOG`: the text.").required(),
        key("LEVEL", NAME, "In `LOG`: a level for the trace event.").or("`info`"),
    ];

    DIGRESSION in "a digression" = [
        key("INTENT", "an intent, or a few words", "What the user turns to.").required(),
        key("KEYWORDS", LIST, "Words that always mean it."),
        key("CONDITION", CONDITION, "It applies only while this holds.").or("always"),
    ];

    REPLY in "a reply" + REPLY_CONTROLS = [
        key("FORMATS|RICH_CONTENT", BLOCK, "The same reply in other formats."),
        key("MESSAGE_KEY", MESSAGE, "A text that takes the reply's place, in the conversation's language."),
        key("MODEL_CONTEXT", TEMPLATE, "What models later read in place of this reply."),
    ];

    FORMATS in "`FORMATS` or a template" + REPLY_CONTROLS = [
        key("DEFAULT", TEMPLATE, "In `FORMATS` or a template: the plain text."),
        key("MARKDOWN", TEMPLATE, "In `FORMATS` or a template: is sent beside it, for frontends that show Markdown."),
    ];

    REPLY_CONTROLS in "a reply" = [
        key("ACTIONS", "a list of controls", "Buttons, selects and inputs."),
        key("QUICK_REPLIES", "a list of options, or a list variable", "A button for each. Tapping one sends its id."),
        ignored("VOICE|VOICE_CONFIG", "Baton sends text. Set the voice in your speech service."),
        ignored("HTML|ADAPTIVE_CARD|SLACK|WHATSAPP|AG_UI", "Give `MARKDOWN`, and have your frontend lay it out."),
        ignored("CAROUSEL|CARD|CARDS|FORM", "Offer the choices with `QUICK_REPLIES` or `ACTIONS`."),
        ignored("LIST|TABLE|CHART", "Print the rows with `{{#each}}`, in the text or in `MARKDOWN`."),
        ignored("IMAGE|VIDEO|AUDIO|FILE", "Put a link in the text or in `MARKDOWN`."),
    ];

    CONTROL in "a control" = [
        key("BUTTON", "`\"Label\" -> id`", "A button."),
        key("SELECT", "`\"Label\" -> id`", "A choice among `options`."),
        key("INPUT", "`\"Label\" -> id`", "A box to type in."),
        key("type", "`button`, `select` or `input`", "The long form, with `id` and `label`.").or("`button`"),
        key("id", NAME, "Names it for a handler, and for the frontend."),
        key("label", TEMPLATE, "What the user sees. Typing it counts as a tap."),
        key("value", TEMPLATE, "What tapping a button says.").or("its id"),
        key("options", "a list of options, or a list variable", "A select's choices."),
        ignored("description|placeholder|input_type|required|style", "Put it in the label, or style the control in your frontend."),
    ];

    ACTION_HANDLER in "a control's handler" = [
        key("ACTION", "a control's id", "In a list of handlers: the control that the item is for."),
        key("CONDITION", CONDITION, "The handler applies only while this holds.").or("always"),
    ];

    HOOKS in "`HOOKS`" = [
        key("before_agent", "actions", "When the agent gets the conversation."),
        key("after_agent", "actions", "When it finishes or hands on."),
        key("before_turn", "actions", "Before each message is handled."),
        key("after_turn", "actions", "After each reply."),
    ];

    HOOK in "a hook" = [
        key("critical", FLAG, "In a hook: its failure stops the turn.").or("`false`"),
    ];

    ERROR_TYPE in "`ON_ERROR`" = [
        key("tool_error", "a handler", "A tool failed in any way."),
        key("tool_timeout", "a handler", "A tool was late. It comes before `tool_error`."),
        key("invalid_input", "a handler", "An argument was missing or of the wrong type. It comes before `tool_error`."),
        key("api_error", "a handler", "A tool refused or could not be reached, and `tool_error` has no handler. With the subtype `lookup`, a table's service failed."),
        key("llm_error", "a handler", "A model failed."),
        key("validation_error", "a handler", "A field reached its `max_retries`."),
        key("unknown_error", "a handler", "By subtype: `evaluation`, a value could not be worked out; `no_options`, a field's list is empty; `iteration_limit`, a turn ran too many steps."),
    ];

    ERROR_HANDLER in "an error's handler" = [
        key("TYPE", "an error's type", "In a list of handlers: the type that the item is for."),
        key("SUBTYPE|SUBTYPES", LIST, "Narrows it, as `status` or `timeout` do.").or("all"),
        key("RETRY", "0 to 10", "Tries a failed call again this often first.").or("0"),
        key("RETRY_DELAY", MILLISECONDS, "The first pause.").or("0"),
        key("RETRY_MAX_DELAY", MILLISECONDS, "The longest pause.").or("60s"),
        key("RETRY_BACKOFF", "`fixed`, `linear` or `exponential`", "How the pause grows.").or("`fixed`"),
        key("HANDOFF_TARGET", AGENT, "Hands off to it afterwards."),
        key("BACKTRACK_TO", STEP, "Goes to it afterwards."),
    ];

    RULE_VERB in "`CONSTRAINTS`" = [
        key("REQUIRE|LIMIT", CONDITION, "Must hold."),
        key("RESTRICT", CONDITION, "Must not hold."),
        key("WARN", CONDITION, "Is only traced when it does not hold."),
    ];

    RULE in "a rule" = [
        key("WHEN", CONDITION, "The rule applies only while this holds.").or("always"),
        key("BEFORE", "`calling TOOL`, or `returning results`", "Tests it at each call of that tool, where a missing value breaks it, or before each reply.").or("at each step and side effect, once its values are set"),
        key("ON_FAIL|ON_FAILURE", "a quoted reply, `BLOCK`, `ESCALATE`, `HANDOFF`, `GOTO`, or actions", "What a broken rule does.").or("says `constraint_blocked`"),
    ];

    REPEATS in "a rule's `ON_FAIL`" = [
        key("MAX_REPEATS", NUMBER, "In `ON_FAIL`: how often it runs."),
        key("ON_EXHAUSTED", OUTCOME, "In `ON_FAIL`: runs in its place after that."),
    ];

    GUARDRAIL in "a guardrail" = [
        key("kind", "`input`, `output`, `both`, `tool_input`, `tool_output` or `handoff`", "What it checks. The check reads that by the same name, or as `content`.").or("`output`"),
        key("check", CONDITION, "True is a violation."),
        key("llm_check", TEXT, "A question for a model, in place of `check`. A yes is a violation, and so is no answer."),
        key("action", "`block`, `warn`, `redact`, `filter`, `fix`, `reask` or `escalate`", "`warn` only traces. `filter` drops the offending sentences, and `reask` has the model write its reply again.").or("`warn`"),
        key("message", TEMPLATE, "What the user is told of a block.").or("`guardrail_blocked`"),
        key("priority", NUMBER, "The lowest runs first.").or("100"),
        key("description", TEXT, "For people."),
        key("filter_min_length", NUMBER, "`filter` blocks if fewer characters remain.").or("1"),
        key("fix_strategy", "`truncate`, `strip_html`, `redact_pii`, `normalize` or `custom`", "What `fix` does. With none, it blocks."),
        key("fix_expression", EXPRESSION, "The new text, for `custom`."),
        key("max_reasks", "1 to 5", "How often `reask` tries.").or("2"),
        key("reask_exhausted_message", TEMPLATE, "What is said after that."),
        refused("provider|category|threshold|severity_actions", "Write an `llm_check`, or call your moderation service as a tool in `before_turn`."),
        ignored("streaming|streaming_interval", "Remove it. A reply is checked whole, before any of it is sent."),
    ];
}
