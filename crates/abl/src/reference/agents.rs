//! An agent's sections, how it runs, its intents and its memory.

use super::takes::*;
use super::{Keys, SECRECY, ignored, key, refused};

tables! {
    HEADER in "a file" = [
        key("AGENT", NAME, "Starts an agent. Its sections follow, up to the next header."),
        key("SUPERVISOR", NAME, "Starts an agent whose job is to route. It asks only for what the chosen route needs."),
    ];

    // In the order in which they are read: a section may refer to those before it.
    SECTION in "an agent" = [
        key("VERSION", "a version such as \"1.2.0\"", "For people. Baton numbers deploys by itself."),
        key("DESCRIPTION", TEXT, "For people."),
        key("LANGUAGE", "a tag such as \"de\"", "The agent's language, when the conversation has none.").or("the project's first"),
        key("GOAL", TEMPLATE, "What the agent is for. Its model is told this.").required(),
        key("PERSONA", TEMPLATE, "The model's tone and manner."),
        key("LIMITATIONS", LIST, "What the model is told not to do. `CONSTRAINTS` enforces a rule."),
        key("IDENTITY", BLOCK, "The goal, the persona and the limitations in one block."),
        key("INSTRUCTIONS", "a template, or a list", "How the model should go about its work."),
        key("SYSTEM_PROMPT", TEMPLATE, "More text for the model's instructions."),
        key("BEHAVIOR", BLOCK, "The agent's role."),
        key("EXECUTION", BLOCK, "Models, timeouts and limits."),
        key("MESSAGES", "templates by key", "Rewords Baton's own lines, and holds texts for `MESSAGE_KEY`."),
        key("TEMPLATES", "replies by name", "Replies to use as `RESPOND: TEMPLATE(name)`."),
        key("INTENTS", "descriptions by name", "What a user may want. Conditions read `intent.category`."),
        key("NLU", BLOCK, "Keywords for intents, and a glossary."),
        key("MULTI_INTENT", BLOCK, "What to do with several requests in one message."),
        key("ENTITIES", "blocks by name", "Kinds of value that several fields share."),
        key("MEMORY", BLOCK, "Variables, and what is kept between conversations."),
        key("LOOKUP_TABLES", "blocks by name", "Lookup tables for this agent alone. Prefer `baton.toml`."),
        key("GATHER", "fields by name", "What to ask the user for."),
        key("ACCEPTS", "fields by name", "What a handoff to this agent must hold, and may.").or("its fields and variables"),
        key("TOOLS", "signatures", "What the agent can call."),
        key("RETURN_HANDLERS", "blocks by name", "What to do when a child gives the conversation back."),
        key("HANDOFF", "a list of routes", "When another agent takes over, and what it gets."),
        key("DELEGATE", LIST, "Agents that work out of the user's sight and give back a result."),
        key("FLOW", "steps by name", "A script. With none, the agent gathers its fields, and a model does the rest."),
        key("ESCALATE", BLOCK, "When a person takes over, and what they get."),
        key("COMPLETE", LIST, "When the agent has finished."),
        key("CONSTRAINTS", "a list of rules", "Rules about values, which Baton enforces."),
        key("GUARDRAILS", "blocks by name", "Checks on what comes in and goes out."),
        key("ON_START", "actions", "Runs once, in the agent that a conversation starts at."),
        key("HOOKS", BLOCK, "Actions before and after each turn, and each stay of the agent."),
        key("ON_ERROR", "handlers by type", "What to do when something fails."),
        key("ACTION_HANDLERS", "handlers by a control's id", "What a button does, wherever it is shown."),
        key("AGENTS", LIST, "For people. Only `HANDOFF` and `DELEGATE` say which agents can be reached."),
        refused("ROUTING", "Write the routes under `HANDOFF`."),
        refused("MODEL", "Set `model` under `EXECUTION`."),
        refused("MODE", "Set `REASONING` on each step of a flow."),
        refused(
            "BEHAVIOR_PROFILE|BEHAVIOR_PROFILES|USE_BEHAVIOR_PROFILE",
            "Put `{{#if}}` blocks in `INSTRUCTIONS`, or route to another agent on `session.channel`.",
        ),
        refused("ATTACHMENTS", "Upload the file in your frontend, and send its URL as a message or in `values`."),
        refused("DESTINATIONS", "Declare an HTTP tool."),
        refused("HANDOFF_PROTOCOL", "Say what crosses on each route, and what the target takes under `ACCEPTS`."),
        refused("POLICIES", "Write `CONSTRAINTS` or `GUARDRAILS`, or `[[policy.never]]` in `baton.toml`."),
        refused("STATE", "Declare variables under `MEMORY`."),
        refused("TRANSFER_FLOW_POLICIES", "Write `routing` under `ESCALATE`."),
        ignored("ACTIONS|RICH_CONTENT", "Put `ACTIONS` under the `RESPOND` that shows them."),
        ignored("COMMUNICATION|CONVERSATION", "Describe the style in `PERSONA`."),
        ignored("VOICE", "Baton sends text. Set the voice in your speech service."),
    ];

    IDENTITY in "`IDENTITY`" = [
        key("role", TEMPLATE, "The same as `GOAL`."),
        key("persona", TEMPLATE, "The same as `PERSONA`."),
        key("limitations", LIST, "The same as `LIMITATIONS`."),
        key("expertise", LIST, "Is added to the persona."),
    ];

    BEHAVIOR in "`BEHAVIOR`" = [
        key("role", "`router`, `orchestrator` or `assistant`", "A router only routes. Of the three, only an orchestrator may delegate."),
        key("canRespondDirectly", FLAG, "`false` means a router, and `true` an orchestrator."),
        ignored("allowedDirectActions|forbiddenActions", "List the tools under `TOOLS`, and enforce a rule with `CONSTRAINTS`."),
    ];

    EXECUTION in "`EXECUTION`" = [
        key("model", NAME, "One of the tenant's models, or an alias from `baton.toml`.").or("the tenant's default"),
        key("models", BLOCK, "A model for one kind of work."),
        key("fallback_model", NAME, "Is asked when the first model fails."),
        key("temperature", FRACTION, "How freely the model picks its words.").or("the provider's"),
        key("max_tokens", NUMBER, "The longest reply.").or("the provider's"),
        key("tool_timeout", MILLISECONDS, "For each call of a tool.").or("30s"),
        key("llm_timeout", MILLISECONDS, "For each call of a model.").or("30s"),
        key("timeouts", BLOCK, "The same two, by their older names."),
        key("max_reasoning_iterations|max_iterations", "1 to 50", "Rounds of model and tool calls for one message.").or("10"),
        key("max_flow_iterations", "1 to 1,000", "Steps that one turn may enter.").or("100"),
        key("inline_gather", FLAG, "Withholds the tools from the model until the required fields are filled.").or("`false`"),
        key("conversation_history_window", "1 to 100", "The newest turns that the model sees.").or("20"),
        key("enable_thinking", FLAG, "Asks the model to reason before it answers.").or("`false`"),
        key("thinking_budget", "1,024 to 200,000", "Tokens for that reasoning.").or("2,048"),
        key("concurrency", "`serial`", "A conversation's messages are always taken one at a time.").or("`serial`"),
        key("guardrail_builtins", FLAG, "Always on: rules can read `tool_args`.").or("`true`"),
        key("escalation_recheck_after_tools", FLAG, "Always on: triggers are tested after a tool's result.").or("`true`"),
        key("pipeline", BLOCK, "Thresholds for the intent classifier."),
        refused("maxQueueDepth|maxConcurrentMessages", "Remove it. Up to 100 messages wait in order."),
        ignored("voice|voice_latency_target", "Baton sends text. Set the voice in your speech service."),
        ignored("compaction_threshold", "Set `conversation_history_window`."),
        ignored("session_idle_timeout", "Set `idle` under `[retention]` in `baton.toml`."),
    ];

    MODELS in "`models`" = [
        key("extraction", NAME, "Reads values from a message, and judges rules in words.").or("`model`"),
        key("coordination", NAME, "Chooses a router's route.").or("`model`"),
        key("reasoning", NAME, "Converses and calls tools.").or("`model`"),
        key("response_gen", NAME, "Rewords authored replies, under `[model] use = \"always\"`.").or("`model`"),
    ];

    TIMEOUTS in "`timeouts`" = [
        key("tool_timeout_ms", MILLISECONDS, "The same as `tool_timeout`."),
        key("llm_timeout_ms", MILLISECONDS, "The same as `llm_timeout`."),
        ignored("session_timeout_ms", "Set `idle` under `[retention]` in `baton.toml`."),
    ];

    PIPELINE in "`pipeline`" = [
        key("enabled", FLAG, "Puts these settings in place of Baton's own.").or("`false`"),
        key("mode", "`parallel` or `sequential`", "Both mean the same, since the classifier runs in process and comes first."),
        key("shortCircuit", BLOCK, "When the classifier routes with no model."),
        key("keywordVeto", BLOCK, "Words that leave a message to the model."),
        key("toolFilter", BLOCK, "Offers the model only the tools that best fit the message."),
        key("intentBridge", BLOCK, "What the model is told of the classifier's verdict."),
        key("parentReturn", BLOCK, "When a change of topic sends a child back to this agent."),
        ignored("model", "Remove it. The classifier needs no language model."),
    ];

    PIPELINE_PART in "a part of `pipeline`" = [
        key("enabled", FLAG, "Switches that part on.").or("`true`"),
    ];

    SHORT_CIRCUIT in "`shortCircuit`" + PIPELINE_PART = [
        key("confidenceThreshold", FRACTION, "In `shortCircuit`: the confidence from which it routes.").or("`programmaticThreshold`"),
    ];

    KEYWORD_VETO in "`keywordVeto`" + PIPELINE_PART = [
        key("keywords", LIST, "In `keywordVeto`: the words. A tool's name always counts as one."),
    ];

    TOOL_FILTER in "`toolFilter`" + PIPELINE_PART = [
        key("maxTools", "1 to 128", "In `toolFilter`: how many tools are offered.").or("6"),
    ];

    INTENT_BRIDGE in "`intentBridge`" + PIPELINE_PART = [
        key("programmaticThreshold", FRACTION, "In `intentBridge`: the default for `confidenceThreshold`.").or("0.85"),
        key("guidedThreshold", FRACTION, "In `intentBridge`: the confidence from which the model is told the guess.").or("0.5"),
        key("outOfScopeDecline", FLAG, "In `intentBridge`: has the model decline what fits no intent.").or("`true`"),
        key("multiIntentSignal", FLAG, "In `intentBridge`: looks for several requests in one message.").or("`true`"),
    ];

    PARENT_RETURN in "`parentReturn`" = [
        key("minConfidence", FRACTION, "In `parentReturn`: the confidence that it takes.").or("0.85"),
        key("ignoreAmbiguous", FLAG, "In `parentReturn`: always on. An unclear reply stays with the child.").or("`true`"),
    ];

    INTENTS in "`INTENTS`" = [
        key("LEXICAL_FALLBACK", "`never`, `when_unavailable` or `always`", "Beside the intents: when `PATTERNS` decide what the classifier is unsure of. `when_unavailable` means with no model.").or("`when_unavailable`"),
    ];

    INTENT in "an intent" = [
        key("DESCRIPTION", TEXT, "What the user wants. It may also follow the name's colon."),
        key("EXAMPLES", LIST, "Things that a user might say."),
    ];

    NLU in "`NLU`" = [
        key("categories", LIST, "Intents, with their keywords."),
        key("intents", LIST, "The same as `categories`."),
        key("glossary", LIST, "Terms that the model is told of."),
        refused("entities", "Declare them under `ENTITIES`."),
        refused("config_file", "Write the intents in the agent's own file."),
        ignored("embeddings|models|language_models", "Remove it. Baton picks its embedding model by the project's `languages`."),
        ignored("languages|default_language|allow_code_switching", "Set `languages` in `baton.toml`."),
        ignored("evaluation", "Measure with `baton classify`."),
    ];

    CATEGORY in "an item of `categories`" + INTENT = [
        key("NAME", NAME, "In an item: the intent's name.").required(),
        key("PATTERNS", LIST, "In an item: whole words or phrases that mean it."),
        ignored("entities", "Gather them as fields."),
    ];

    MULTI_INTENT in "`MULTI_INTENT`" = [
        key("enabled", FLAG, "`false` routes each message as one request.").or("`true`"),
        key("strategy", "`primary_queue`, `sequential`, `auto`, `parallel` or `disambiguate`", "`primary_queue` offers each later request in turn, and `sequential` or `auto` takes it up unasked. `parallel` runs them side by side, and `disambiguate` asks which comes first.").or("`primary_queue`"),
        key("unknown_relationship_strategy", "`parallel`, `sequential` or `disambiguate`", "Takes the place of `parallel`, since Baton cannot tell whether one request rests on another."),
        key("max_intents", "1 to 10", "The most requests taken from one message.").or("3"),
        key("confidence_threshold", FRACTION, "The confidence that each request needs.").or("0.6"),
        key("queue_max_age_ms", "0 to 3,600,000", "How long a request waits for its turn.").or("600,000"),
    ];

    MEMORY in "`MEMORY`" = [
        key("session", "a list of variables, each with its keys", "Variables that last as long as the agent's thread."),
        key("persistent", "a list of paths, each with its keys", "Values that outlast the conversation."),
        key("reads", "a list of paths", "Short for persistent entries with `access: read`."),
        key("writes", "a list of paths", "Short for persistent entries with `access: write`."),
        key("remember", LIST, "What to store after each turn."),
        key("recall", LIST, "Which stored values the model is shown, and from when."),
    ];

    MEMORY_ENTRY in "an entry of `MEMORY`" + SECRECY = [
        key("type", "a type", "A write of another type is refused.").or("any"),
        key("description", TEXT, "Tells a model what to write into a session variable."),
        key("model_visible", FLAG, "`false` keeps the value, all below it and all that is computed from it, out of models, replies and traces. Conditions and tools can still read it.").or("`true`"),
        key("access", "`read`, `write` or `readwrite`", "For a session variable, `read` means `readonly`. For a path, it is what this agent may do.").or("`readwrite`"),
    ];

    VARIABLE in "a session variable" + MEMORY_ENTRY = [
        key("name", NAME, "The variable's name, if the item does not start with it."),
        key("initial|initial_value", "a value, or a call such as NOW()", "Its value when the agent starts."),
        key("reset", "`per_session`, `per_activation`, `per_step` or `never`", "When it goes back to its initial value. `never` means `per_session`.").or("`per_session`"),
        key("readonly", FLAG, "No model and no answer can write it. `SET` and your backend can.").or("`false`"),
        key("model_writers", "a list of agents", "Only their models may write it.").or("all"),
    ];

    PERSISTENT in "a persistent entry" + MEMORY_ENTRY = [
        key("path", "a dotted path", "The entry's name, if the item does not start with it."),
        key("scope", "`user`, `project` or `execution_tree`", "Who shares it: one `user_id`, everyone, or the agents of one conversation.").or("by the path's first word, or `user`"),
        key("default_value|default", "a value", "Is read while nothing is stored."),
        key("unit", TEXT, "For people."),
    ];

    REMEMBER in "an item of `remember`" = [
        key("WHEN", CONDITION, "Stores only while this holds.").or("always"),
        key("STORE", "`value -> path`, or a block", "What to store, and where. It is written only when it has changed.").required(),
        key("TTL", SECONDS, "How long it is kept after each write.").or("for ever"),
    ];

    STORE in "`STORE`" = [
        key("value", EXPRESSION, "In `STORE`: what to store.").required(),
        key("target", "a persistent path", "In `STORE`: where.").required(),
        key("operation", "`overwrite`, `set` or `append`", "In `STORE`: `append` adds to a list, and the others replace.").or("`overwrite`"),
        key("unique", FLAG, "In `STORE`: does not append what the list has.").or("`false`"),
        key("maxSize", "1 to 1,000", "In `STORE`: past this, the oldest items go.").or("1,000"),
    ];

    RECALL in "an item of `recall`" = [
        key("ON", "an event", "From when it applies: `session:start`, `session:end`, `agent:NAME:before`, `agent:NAME:after`, `tool:NAME:after`, `entity:FIELD:extracted`, `step:enter:NAME` or `step:exit:NAME`. A name may be `*`.").required(),
        key("ACTION", "`inject_context`, `load_memory` or `prompt_llm`", "These need `PATHS`, `DOMAIN` and `INSTRUCTION` in turn.").or("`prompt_llm`"),
        key("PATHS", "a list of paths", "The model is shown these."),
        key("DOMAIN", NAME, "The model is shown each path that has this word in it."),
        key("INSTRUCTION", TEXT, "Is added to the model's instructions."),
    ];
}
