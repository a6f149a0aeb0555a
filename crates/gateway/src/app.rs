//! What every handler shares.

use std::sync::Arc;

use baton_router::Router;

use crate::auth::credentials::Credentials;
use crate::http::metrics::Metrics;

#[derive(Clone)]
pub struct App(pub(crate) Arc<Shared>);

pub struct Shared {
    pub(crate) router: Arc<Router>,
    pub(crate) credentials: Credentials,
    pub(crate) metrics: Metrics,
}

impl std::ops::Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}
