//! A value that the user typed before its sensitive question was asked is concealed in what is already stored.

use baton_engine::{Conceal, DeskCase, Event, TraceEvent};
use baton_privacy::{LateSecrets, show_tokens};
use baton_store::Rewrite;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) struct ConcealSecrets(pub LateSecrets);

impl ConcealSecrets {
    fn json<T: Conceal + Serialize + DeserializeOwned>(&self, json: &str) -> serde_json::Result<String> {
        let mut stored: T = serde_json::from_str(json)?;
        let before = serde_json::to_string(&stored)?;
        stored.conceal(&self.0);
        let after = serde_json::to_string(&stored)?;
        // What holds no secret stays as an older release wrote it.
        Ok(if after == before { json.into() } else { after })
    }
}

impl Rewrite for ConcealSecrets {
    fn events(&self, json: &str) -> serde_json::Result<String> {
        self.json::<Vec<Event>>(json)
    }

    fn trace(&self, json: &str) -> serde_json::Result<String> {
        Ok(show_tokens(&self.json::<Vec<TraceEvent>>(json)?).into())
    }

    fn case(&self, json: &str) -> serde_json::Result<String> {
        self.json::<DeskCase>(json)
    }
}
