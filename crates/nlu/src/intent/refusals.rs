//! Refusals, which an embedding hardly sees: "don't cancel it" lies next to "cancel it".
//!
//! Besides English, the patterns cover Spanish, Italian, Portuguese, French, German and Dutch.

use std::sync::LazyLock;

use regex::Regex;

use crate::language::is_english;
use crate::speech;
use crate::text::pattern;

/// "I don't want" and "please don't".
static DECLINES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)(?-u:\b)(?:no (?:[a-z]{2} )?(?:quiero|necesito|deseo)|non (?:[a-z]{2} )?(?:voglio|desidero)",
        r"|n[aã]o (?:quero|preciso)|(?:por favor|per favore) (?:no|non|n[aã]o)|(?:ne|veux|souhaite) pas|pas besoin",
        r"|(?:will|m(?:ö|oe?)chte|brauche|bitte|wil|hoef|graag) (?:[^ ]+ ){0,3}(?:nicht|kein[a-z]*|niet|geen))(?-u:\b)",
    ))
});

/// The English patterns are for English alone: "no funciona" refuses nothing.
pub(super) fn declines(clause: &str) -> bool {
    declines_in_another_language(clause) || (speech::declines(clause) && is_english(clause) != Some(false))
}

pub(super) fn declines_in_another_language(text: &str) -> bool {
    DECLINES.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_told_from_a_complaint() {
        let cases = [
            ("I don't want a refund", true),
            ("actually dont cancel", true),
            ("oh wait please do not send it", true),
            ("no quiero un reembolso", true),
            ("nao quero cancelar", true),
            ("je ne veux pas annuler", true),
            ("Bitte die Bestellung nicht stornieren", true),
            ("ik wil geen abonnement", true),
            ("no funciona la tarjeta que tengo", false),
            ("mein Paket ist nicht angekommen", false),
            ("ma carte ne marche pas", false),
        ];
        for (clause, is_refusal) in cases {
            assert_eq!(declines(clause), is_refusal, "{clause}");
        }
    }
}
