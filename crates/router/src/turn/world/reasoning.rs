//! A model's reasoning is stored with its calls. No detector can check it or change it, so it is stored sealed.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use baton_engine::{ModelMessage, ModelReply, ModelRequest};
use baton_privacy::DataKey;

const PLACE: &[u8] = b"reasoning";

pub(super) fn seal(reply: &mut ModelReply, key: &DataKey) {
    for reasoning in reply.calls.iter_mut().filter_map(|call| call.reasoning.as_mut()) {
        *reasoning = BASE64_STANDARD.encode(key.seal(PLACE, reasoning.as_bytes()));
    }
}

pub(super) fn opened<'r>(request: &'r ModelRequest, key: &DataKey) -> Cow<'r, ModelRequest> {
    let open = |sealed: &str| String::from_utf8(key.open(PLACE, &BASE64_STANDARD.decode(sealed).ok()?).ok()?).ok();
    let mut opened = Cow::Borrowed(request);
    for (index, message) in request.messages.iter().enumerate() {
        if let ModelMessage::Tool { call, .. } = message
            && let Some(sealed) = &call.reasoning
            && let ModelMessage::Tool { call, .. } = &mut opened.to_mut().messages[index]
        {
            call.reasoning = open(sealed);
        }
    }
    opened
}
