//! A request that is ready to send, and that can outlive the turn that made it.

use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, RequestBuilder};
use url::Url;

use crate::signed_headers;

pub(super) struct Post {
    pub client: Client,
    pub url: Url,
    pub headers: HeaderMap,
    /// The value of the signing secret.
    pub secret: Option<String>,
    pub key: String,
    pub body: String,
}

impl Post {
    /// Signed as of now.
    pub fn request(&self) -> RequestBuilder {
        let request = self.client.post(self.url.clone()).headers(self.headers.clone()).body(self.body.clone());
        let signature = self.secret.iter().flat_map(|secret| signed_headers(secret, &self.key, &self.body));
        signature.fold(request, |request, (name, value)| request.header(name, value))
    }

    /// Once, and its answer is not read.
    pub fn send_in_background(self) {
        const LONGEST: Duration = Duration::from_secs(10);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(self.request().timeout(LONGEST).send());
        }
    }
}

/// A call that times out, or whose turn is cancelled, is simply dropped. This then tells the agent to stop.
#[derive(Default)]
pub(super) struct CancelOnDrop(Option<Post>);

impl CancelOnDrop {
    pub fn arm(&mut self, cancellation: Post) {
        self.0 = Some(cancellation);
    }

    pub fn is_armed(&self) -> bool {
        self.0.is_some()
    }

    pub fn disarm(&mut self) {
        self.0 = None;
    }
}

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let Some(cancellation) = self.0.take() {
            cancellation.send_in_background();
        }
    }
}
