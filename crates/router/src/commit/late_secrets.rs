//! A value that the user typed before its sensitive question was asked is concealed in what is already stored.

use baton_engine::{Conceal, DeskCase, Event, Role, TraceEvent};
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

/// All that the user has written, while that is short and this replica has seen it all. Most sensitive answers are
/// not in it, and so cost no read of the history.
#[derive(Default)]
pub(crate) struct EarlierWords(Option<String>);

impl EarlierWords {
    pub fn none_yet() -> EarlierWords {
        EarlierWords(Some(String::new()))
    }

    pub fn add(&mut self, events: &[Event]) {
        const MOST_BYTES: usize = 1 << 10;
        for message in events.iter().filter_map(Event::message).filter(|message| message.role == Role::User) {
            let texts = || message.for_models.iter().chain([&message.text]).map(|text| text.as_stored());
            self.0.take_if(|words| words.len() + texts().map(str::len).sum::<usize>() > MOST_BYTES);
            self.0.iter_mut().for_each(|words| words.extend(texts().flat_map(|text| [text, "\n"])));
        }
    }

    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }
}
