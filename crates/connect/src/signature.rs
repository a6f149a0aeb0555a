//! Signing a request in the Standard Webhooks format.

use std::time::UNIX_EPOCH;

use base64::engine::general_purpose::{GeneralPurpose, NO_PAD};
use base64::prelude::BASE64_STANDARD;
use base64::{Engine, alphabet};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// The key as Standard Webhooks' verifiers read it: base64, with or without `whsec_` and padding. Python's also skips
/// any other ASCII character.
fn decoded_key(secret: &str) -> Option<Vec<u8>> {
    const LENIENT: GeneralPurpose =
        GeneralPurpose::new(&alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true));
    let encoded = secret.strip_prefix("whsec_").unwrap_or(secret).bytes();
    let digits: Vec<u8> = encoded.filter(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte)).collect();
    LENIENT.decode(digits).ok().filter(|key| secret.is_ascii() && !key.is_empty())
}

/// Only `whsec_` and base64 says what the key is. A receiver may decode any other secret or take it as it is
/// written, so there is a signature for each. The standard has receivers accept any one of a list.
fn signatures(secret: &str, signed: &str) -> String {
    let is_standard = secret.strip_prefix("whsec_").is_some_and(|encoded| BASE64_STANDARD.decode(encoded).is_ok());
    let keys = (!is_standard).then(|| secret.into()).into_iter().chain(decoded_key(secret));
    let sign = |key: Vec<u8>| {
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length").chain_update(signed);
        format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
    };
    keys.map(sign).collect::<Vec<_>>().join(" ")
}

/// `id` stays the same on every attempt. Receivers refuse an old timestamp, so each attempt is signed afresh.
pub fn signed_headers(secret: &str, id: &str, body: &str) -> [(&'static str, String); 3] {
    let timestamp = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    [
        ("webhook-signature", signatures(secret, &format!("{id}.{timestamp}.{body}"))),
        ("webhook-id", id.into()),
        ("webhook-timestamp", timestamp.to_string()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_has_one_signature_for_each_way_to_read_it() {
        for (secret, key, count) in [
            ("whsec_a2V5cw==", Some("keys"), 1),
            ("whsec_a2V5cw", Some("keys"), 2),
            ("a2V5cw==", Some("keys"), 2),
            ("a2V5-cw", Some("keys"), 2),
            ("fives", None, 1),
            ("---", None, 1),
            ("schlüssel", None, 1),
        ] {
            assert_eq!(decoded_key(secret).as_deref(), key.map(str::as_bytes), "{secret}");
            assert_eq!(signatures(secret, "body").split(' ').count(), count, "{secret}");
        }
    }
}
