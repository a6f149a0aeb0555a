//! REST, WebSocket and SSE: authentication, limits, wire types and OpenAPI. Knows nothing of how a turn runs.
//!
//! The modules are listed from the bottom up, and a test requires that none uses a later one.

// What a request passes through before its handler.
mod http;

mod auth;

mod app;

mod access;

// What handlers answer with.
mod wire;

// The handlers.
mod chat;

mod escalations;
mod monitoring;
mod operations;
mod projects;
mod protocols;

mod admin;

// The list of them all.
mod generators;
mod routes;

pub use self::app::App;
pub use self::auth::credentials::{Role, add_key, new_key};
pub use self::chat::buffers::Inflow;
pub use self::http::request_log::ACCESS_LOG;
pub use self::http::validate::MESSAGE_CHARS;
pub use self::routes::{Surface, openapi_yaml};
