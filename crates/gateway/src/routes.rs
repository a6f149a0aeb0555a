//! Every endpoint, the middleware around them, and the OpenAPI document that describes them.

use std::sync::{Arc, LazyLock};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use baton_router::Router;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Ref, ResponseBuilder};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::access::{self, origins};
use crate::admin::{audit, erasure, export, identity_provider, keys, session, settings, sign_on};
use crate::app::{App, Shared};
use crate::auth::credentials::Credentials;
use crate::chat::{
    callbacks, conversation_list, conversations, event_webhooks, events, messages, socket, threads, transcript,
};
use crate::http::{metrics::Metrics, problem::Problem, request_log};
use crate::monitoring::{activity, model_calls, traces, turns, usage, views};
use crate::projects::{articles, changes, deploy, replays, versions};
use crate::protocols::{a2a, ag_ui, mcp};
use crate::wire::client_event::ClientEvent;
use crate::{escalations, generators, operations};

/// What an address serves, besides the probes.
#[derive(Clone, Copy)]
pub struct Surface {
    pub api: bool,
    pub metrics: bool,
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Baton",
        description = "Conversations with agents, and the handoffs between them. Each operation names the weakest role that may call it.",
        license(name = "Apache-2.0")
    ),
    components(schemas(Problem, ClientEvent, socket::ClientFrame, event_webhooks::TurnWebhook))
)]
struct Document;

fn api() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(conversations::create, conversation_list::list))
        .routes(routes!(conversations::get, conversations::update, erasure::erase_conversation))
        .routes(routes!(conversations::create_token))
        .routes(routes!(messages::send, transcript::list_messages))
        .routes(routes!(messages::cancel_turn))
        .routes(routes!(threads::send))
        .routes(routes!(threads::erase_thread))
        .routes(routes!(events::follow))
        .routes(routes!(socket::open))
        .routes(routes!(ag_ui::run_conversation))
        .routes(routes!(ag_ui::run_thread))
        .routes(routes!(callbacks::call_back))
        .routes(routes!(traces::list))
        .routes(routes!(turns::list))
        .routes(routes!(activity::follow))
        .routes(routes!(model_calls::list_model_calls))
        .routes(routes!(views::get_agent_view))
        .routes(routes!(escalations::queue::list))
        .routes(routes!(escalations::queue::count_escalations))
        .routes(routes!(escalations::get))
        .routes(routes!(escalations::actions::claim, escalations::actions::release))
        .routes(routes!(escalations::actions::say, escalations::transcript))
        .routes(routes!(escalations::actions::mark_escalation_read))
        .routes(routes!(escalations::actions::resolve))
        .routes(routes!(deploy::list))
        .routes(routes!(deploy::get))
        .routes(routes!(deploy::deploy, versions::list_versions))
        .routes(routes!(versions::get_version))
        .routes(routes!(changes::compare_versions))
        .routes(routes!(versions::roll_back))
        .routes(routes!(versions::retire))
        .routes(routes!(deploy::schema))
        .routes(routes!(articles::embed))
        .routes(routes!(deploy::get_flows))
        .routes(routes!(replays::replay))
        .routes(routes!(a2a::call_a2a))
        .routes(routes!(a2a::card::get_agent_card))
        .routes(routes!(mcp::call_mcp))
        .routes(routes!(keys::create, keys::list))
        .routes(routes!(keys::revoke))
        .routes(routes!(settings::list_secrets))
        .routes(routes!(settings::set_secret, settings::remove_secret))
        .routes(routes!(settings::list_models))
        .routes(routes!(settings::set_model, settings::remove_model))
        .routes(routes!(settings::test_model))
        .routes(routes!(erasure::erase_user))
        .routes(routes!(export::export_user))
        .routes(routes!(audit::list_audit))
        .routes(routes!(usage::get_usage))
        .routes(routes!(session::sign_in, session::get_session, session::sign_out))
        .routes(routes!(sign_on::start_sign_in))
        .routes(routes!(sign_on::finish_sign_in))
        .routes(routes!(identity_provider::set, identity_provider::get, identity_provider::remove))
        .routes(routes!(openapi))
        .routes(routes!(openapi_json))
        .merge(baton_console::routes().into())
}

fn endpoints(surface: Surface) -> OpenApiRouter<App> {
    let mut routes = OpenApiRouter::with_openapi(Document::openapi());
    if surface.api {
        routes = routes.merge(api());
    }
    if surface.metrics {
        routes = routes.routes(routes!(operations::metrics));
    }
    routes.routes(routes!(operations::health)).routes(routes!(operations::readiness))
}

/// The API's description, as `openapi.yaml` holds it.
pub fn openapi_yaml() -> String {
    serde_norway::to_string(&document()).expect("the document is plain data")
}

fn document() -> serde_json::Value {
    let mut document = endpoints(Surface { api: true, metrics: true }).into_openapi();
    let components = document.components.get_or_insert_default();
    for (name, description) in [
        ("key", "An API key, with the role chat, desk, operator or admin."),
        ("token", "A token that opens one conversation."),
        ("callback", "The token that a remote agent was given with its callback's URL."),
    ] {
        let mut bearer = Http::new(HttpAuthScheme::Bearer);
        bearer.description = Some(description.into());
        components.add_security_scheme(name, SecurityScheme::Http(bearer));
    }
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let failure =
        ResponseBuilder::new().description("A problem document.").content("application/problem+json", problem).build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.post, &mut path.put, &mut path.patch, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), failure.clone().into());
        }
    }
    generators::prepare(serde_json::json!(document))
}

/// This document, as JSON
#[utoipa::path(get, path = "/openapi.json", responses((status = 200, body = Object, description = "OpenAPI 3.1.")))]
async fn openapi_json() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(|| document().to_string());
    ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str())
}

/// This document
#[utoipa::path(get, path = "/openapi.yaml", responses((status = 200, body = Object, content_type = "application/yaml", description = "OpenAPI 3.1.")))]
async fn openapi() -> impl IntoResponse {
    static DOCUMENT: LazyLock<String> = LazyLock::new(openapi_yaml);
    ([(CONTENT_TYPE, "application/yaml")], DOCUMENT.as_str())
}

impl App {
    pub fn new(router: Arc<Router>) -> App {
        router.start_event_webhooks(event_webhooks::body);
        let credentials = Credentials::new(router.clone());
        App(Arc::new(Shared { router, credentials, metrics: Metrics::default() }))
    }

    pub fn routes(&self, surface: Surface) -> axum::Router {
        let routes = axum::Router::from(endpoints(surface))
            .fallback(async || Problem::not_found("endpoint"))
            .method_not_allowed_fallback(async || {
                Problem::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    "method_not_allowed",
                    "this endpoint does not take this method",
                )
            })
            .layer(axum::middleware::from_fn_with_state(self.clone(), around_handler));
        request_log::observed(routes).with_state(self.clone())
    }
}

/// One layer in place of three, since each clones and boxes those within it for every request.
async fn around_handler(State(app): State<App>, request: Request, next: Next) -> Response {
    let metered = |request| access::meter_reads(request, next);
    let with_cors = |request| origins::answer_cors(request, metered);
    operations::observe(app, request, with_cors).await
}
