//! Tools.

use super::takes::*;
use super::{Keys, ignored, key, refused};

tables! {
    IMPORT in "`TOOLS`" = [
        key("file", "a path, and perhaps [names]", "Beside the signatures: imports tools from a `*.tools.abl` file.").or("all of its tools"),
    ];

    TOOL in "a tool" + HTTP + SAFETY + RELIABILITY = [
        key("description", TEXT, "What it does. A model chooses by this, and an approval quotes it."),
        key("type", "`http`, `mcp` or `searchai`", "How it is reached. `sandbox`, `lambda`, `async_webhook`, `workflow` and `table` are not supported.").or("`http` with an `endpoint`, or else bound in `baton.toml`"),
        key("parameters|params", "blocks by name", "More about each parameter."),
        key("returns", "a type", "The result's type, in place of the one after `->`.").or("any"),
        key("server", NAME, "For `mcp`: the server under `[mcp.NAME]` in `baton.toml`."),
        key("server_tool", NAME, "For `mcp`: the server's name for the tool.").or("its own"),
        key("index_id", NAME, "For `searchai`: the folder in `knowledge/` that it searches.").or("all of `knowledge/`"),
        key("search_instructions", TEXT, "For `searchai`: is added to the description."),
        key("store_result", FLAG, "Keeps the answer as `result` and `last_NAME_result`.").or("`true`"),
        key("provides", LIST, "Copies these keys of the result into variables of the same names."),
        key("on_result", OUTCOME, "Runs after each result, whoever made the call."),
        key("on_error", OUTCOME, "Runs after each failure."),
        key("process", BLOCK, "Work on the arguments before the call, and on the result after it."),
        refused("rate_limit", "Limit the rate in your API, and set `retry` for its 429."),
        refused("request_variants", "Declare a tool for each variant, or put `{{#if}}` in `body_template`."),
        refused("body_schema|use_body_schema", "Declare the parameters' types, and shape the body with `body_template`."),
        refused("auth_profile|tls_profile|auth_jit|consent|connection", "Sign in with `auth` and `auth_config`, or bind the tool in `baton.toml`."),
        refused("context_access", "Pass values as parameters, and keep results with `on_result`."),
        refused("scrub_secrets|result_secrets|secret_access", "Keep the value in a variable with `MODEL_VISIBLE: false`, and bind it to a hidden parameter."),
        refused("runtime|code", "Run the code behind an HTTP endpoint or an MCP server."),
        refused("expects_pii_reply", "Gather the answer in a field with `sensitive: true`."),
        refused("soap_version|soap_action", "Use `body_type: xml`, with a `body_template` and a `SOAPAction` header."),
        refused("retrieval_profile|business_rules|kb_fast_path", "Narrow the search with `index_id`, `topK` and `similarityThreshold`."),
        ignored("kb_name", "Name a folder of `knowledge/` with `index_id`."),
        ignored("compaction", "Declare in the result's type only the keys that a model should see."),
    ];

    HTTP in "an HTTP tool" = [
        key("endpoint", "a URL or a path", "`{name}` takes an argument. A path follows the `url` under `[http]` in `baton.toml`.").required(),
        key("method", "`GET`, `POST`, `PUT`, `PATCH` or `DELETE`", "Arguments that no template places go in the query of a `GET`, and else in the body.").required(),
        key("base_url", "a URL", "Comes before a path. It is most use at the top of a library."),
        key("headers", "templates by name", "Are sent with each call."),
        key("query_params", "templates by name", "An empty one is left out."),
        key("body_type", "`json`, `form`, `xml` or `text`", "How the body is written, and its values escaped.").or("`json`"),
        key("body_template|body", TEMPLATE, "The whole body.").or("the arguments"),
        key("body_mode", "`auto` or `none`", "`none` sends no body.").or("`auto`"),
        key("protocol", "`rest`", "SOAP is not supported.").or("`rest`"),
        key("auth", "`none`, `bearer`, `api_key`, `oauth2_client` or `custom`", "How it signs in. `oauth2_user` and `saml` are not supported.").or("`none`"),
        key("auth_config", BLOCK, "What it signs in with."),
    ];

    AUTH in "`auth_config`" = [
        key("secret|client_secret|token|api_key", NAME, "In `auth_config`: a secret of the tenant, set with `baton secret`.").or("the tool's name"),
        key("header_name", NAME, "In `auth_config`, for `api_key`: the header.").or("`X-API-Key`"),
        key("custom_headers", "secrets by header", "In `auth_config`, for `custom`: each header, and the secret that fills it."),
        key("token_url", "a URL", "In `auth_config`, for `oauth2_client`: where tokens come from."),
        key("client_id", TEXT, "In `auth_config`, for `oauth2_client`: the client's id."),
        key("scopes", LIST, "In `auth_config`, for `oauth2_client`: the scopes to ask for."),
        key("audience", TEXT, "In `auth_config`, for `oauth2_client`: the API that the token is for."),
        key("resource", "a URL", "In `auth_config`, for `oauth2_client`: the same, as RFC 8707 names it."),
        refused("provider", "Use `oauth2_client`, or pass the user's own token in `values` and bind it to a header."),
    ];

    SAFETY in "a tool" = [
        key("side_effects", FLAG, "Whether a call changes anything. Only `true` has the user asked first.").or("only a `GET` has none"),
        key("effect", "`read_only`, `state_write` or `side_effect`", "The same. Only the first means none."),
        key("confirm", "`always`, `when_side_effects` or `never`", "When the user must say yes first.").or("if it is marked as having side effects"),
        key("confirm_prompt", TEMPLATE, "The question. It may print only parameters that are not hidden.").or("the description and the arguments"),
        key("confirmation", BLOCK, "`confirm`, as a block."),
        key("immutable", LIST, "Always holds of every argument: an approval covers exactly what was shown."),
        key("pii_access", "`original`, `tools`, `user`, `logs` or `llm`", "The first two send protected values as they are. The others send them masked, redacted or as tokens.").or("`original`"),
        key("hints", BLOCK, "Notes on the tool."),
    ];

    CONFIRMATION in "`confirmation`" = [
        key("require", "`always`, `when_side_effects` or `never`", "In `confirmation`: the same as `confirm`."),
        key("immutable_params", LIST, "In `confirmation`: the same as `immutable`."),
        refused("consent_required_in|consent_scope|consent_action|consent_fallback", "Write `confirm: always`, or a rule `BEFORE calling` the tool."),
    ];

    HINTS in "`hints`" = [
        key("side_effects", FLAG, "In `hints`: the same as on the tool."),
        key("timeout", MILLISECONDS, "In `hints`: the same as on the tool."),
        key("cacheable", FLAG, "In `hints`: for people. Baton caches no result."),
        key("latency", TEXT, "In `hints`: for people."),
        key("requires_auth", FLAG, "In `hints`: for people. A rule `BEFORE calling` the tool enforces it."),
    ];

    RELIABILITY in "a tool" = [
        key("timeout", MILLISECONDS, "For each try.").or("the agent's `tool_timeout`"),
        key("retry", "0 to 10", "Further tries. A side effect that may have happened is not repeated.").or("0"),
        key("retry_delay", MILLISECONDS, "The pause before each.").or("0"),
        key("retry_policy", BLOCK, "The same, with a pause that grows."),
        key("circuit_breaker", BLOCK, "Stops calling a tool that keeps failing. It counts on each replica, and a refusal such as a 404 does not count."),
    ];

    RETRY_POLICY in "`retry_policy`" = [
        key("max_retries", "0 to 10", "In `retry_policy`: further tries.").or("0"),
        key("strategy", "`fixed` or `exponential`", "In `retry_policy`: how the pause grows.").or("`fixed`"),
        key("initial_delay_ms", MILLISECONDS, "In `retry_policy`: the first pause.").or("0"),
        key("multiplier", NUMBER, "In `retry_policy`: for `exponential`.").or("2"),
        key("max_delay_ms", MILLISECONDS, "In `retry_policy`: the longest pause.").or("60s"),
        key("jitter", "`none` or `full`", "In `retry_policy`: `full` takes a random part of each pause.").or("`none`"),
    ];

    BREAKER in "`circuit_breaker`" = [
        key("threshold", "1 to 1,000", "In `circuit_breaker`: failures in a row."),
        key("resetMs", MILLISECONDS, "In `circuit_breaker`: how long calls are then refused.").or("30s"),
    ];

    PARAMETER in "a parameter" + SCHEMA = [
        key("default", "a value", "Is sent when the call gives none."),
        key("hidden", FLAG, "No model sees or supplies it, and an approval does not show it.").or("`false`"),
        key("visibility", BLOCK, "`hidden`, as a block."),
        key("source", "`model`, `system`, `runtime`, `config` or `expr`", "Any but `model` hides it, and fills it from `value` or `key`. `auth` and `lookup` are not supported.").or("`model`"),
        key("value", EXPRESSION, "Fills it."),
        key("key", "a variable", "Fills it. For `config`, it is a name under `[config]` in `baton.toml`.").or("the parameter's name"),
        refused("table", "Gather the value in a field that has `lookup` under `semantics`."),
    ];

    SCHEMA in "a parameter or a part of one" = [
        key("type", "a type", "Its type.").or("the signature's"),
        key("description", TEXT, "Tells a model what to give for a parameter."),
        key("required", FLAG, "A flow asks the user for a required parameter that has no value.").or("the signature's, or `false` for a part"),
        key("properties", "types by name", "The keys of an object."),
        key("items", "a type", "The items of a list."),
        key("enum", LIST, "The only values."),
    ];

    VISIBILITY in "`visibility`" = [
        key("model", FLAG, "In `visibility`: `false` hides it.").or("`true`"),
        refused("trace", "Write `hidden: true`, which also keeps it out of the trace."),
    ];

    PROCESS in "`process`" = [
        key("before", BLOCK, "In `process`: runs before the approval and the call. It reads the arguments as `params`."),
        key("after", BLOCK, "In `process`: runs on `result`."),
    ];

    STAGE in "`before` or `after`" = [
        key("params|result", "expressions by name", "Replaces arguments, or adds keys to the result."),
        key("require", "a condition, or a list of them", "When one is false, the call fails."),
        key("on_fail", "`reask`, `block`, `warn` or `use_original`, perhaps with (\"text\")", "The first two tell the user and stop. The others go on.").or("`block`"),
    ];
}
