//! API keys, access tokens, private keys, and passwords that a cue announces.

use std::sync::LazyLock;

use regex::Regex;

use super::{Found, UNSPACED, pattern};

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x-u)
        \b(?: (?:sk|pk|rk)[-_][\w-]{16,} | (?:AKIA|ASIA)[0-9A-Z]{16} | gh[pousr]_\w{20,} | github_pat_\w{20,}
            | xox[abprs]-[\w-]{10,} | AIza[\w-]{30,} | glpat-[\w-]{16,} | (?:hf|npm|btk|btc)_[\w-]{30,}
            | eyJ[\w-]{6,}\.[\w-]{6,}\.[\w-]* )
        | -----BEGIN[A-Z\ ]*PRIVATE\ KEY-----(?su:.*?)(?:-----END[A-Z\ ]*-----|\z)",
    )
});
static CUED: LazyLock<Regex> = LazyLock::new(|| {
    let source = r#"(?xi)
        (?<cue>(?-u:\b)(?:pass(?:word|code|phrase|wd)|pwd|pin|cv[vc]|otp|(?:security|verification|one.time)\ code|api.?key|token|secret|bearer
            |contraseña|passwort|kennwort|mot\ de\ passe|senha|wachtwoord)|密[码碼]|パスワード|비밀번호)
        (?:\ (?:code|number|key))? (?<link>["']?\s*[:=：是は는]\s*|\s+(?:is(?:\ now|\ actually)?|was|to|should\ be|es|ist|lautet|est|[èé])\s*:?\s+|\s+) (?<value>"[^"\n]{1,200}"|[UNSPACED&&\p{L}]{0,16}[^\sUNSPACED]+|[UNSPACED&&\p{L}]{1,16})"#;
    pattern(&source.replace("UNSPACED", UNSPACED))
});
static URL_PASSWORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^\s/:@]+:([^\s/@]+)@"));

/// Words that describe a password rather than being one.
const DESCRIPTIONS: &str = "not wrong incorrect invalid expired correct right the a an no too still now being locked lost forgotten \
    required missing reset changed broken blocked stolen weak strong fine ok okay valid working saved set safe secure empty \
    different same long short old new what that this it in on at for my your also just always never case about very only there here \
    something out up gone failing rejected compromised needed sent good bad easy hard simple unknown disabled";

pub(super) fn find(text: &str, found: &mut Vec<Found>) {
    found.extend(KEY.find_iter(text).map(|key| Found::new("credential", key.range())));
    if text.contains("://") {
        found.extend(
            URL_PASSWORD
                .captures_iter(text)
                .filter_map(|url| url.get(1))
                .map(|password| Found::new("credential", password.range())),
        );
    }
    let mut from = 0;
    // `is_match_at` comes first because most texts have no cue, and it does not allocate as `captures_at` does.
    while let Some(cued) = CUED.is_match_at(text, from).then(|| CUED.captures_at(text, from)).flatten() {
        let Some(matched) = cued.name("value") else { break };
        let value = matched.as_str().trim_end_matches(['.', ',', ';', '?', ')']);
        let (cue, link) = (cued["cue"].to_lowercase(), cued["link"].trim());
        let has_digit = value.contains(char::is_numeric);
        let is_word = value.trim_end_matches('!').chars().all(|c| c.is_alphabetic() || "'’-".contains(c));
        let is_secret = match cue.as_str() {
            _ if value.starts_with("[[pii:") || value.ends_with("]]") => false,
            "token" | "secret" | "bearer" => value.len() >= 12 && !is_word,
            _ if !is_word => value.len() >= 3 && (has_digit || !link.is_empty()),
            "password" | "passphrase" | "passwd" | "pwd" | "passcode" => {
                let describes =
                    DESCRIPTIONS.split_whitespace().any(|word| word.eq_ignore_ascii_case(value.trim_end_matches('!')));
                !["", "to"].contains(&link)
                    && value.len() >= 4
                    && !describes
                    && !value.ends_with("ed")
                    && !value.ends_with("ing")
            }
            _ => false,
        };
        found.extend(is_secret.then(|| Found::new("credential", matched.start()..matched.start() + value.len())));
        // A word that is no secret may itself be a cue, as in "my secret password is ...".
        from = if is_secret { matched.end() } else { matched.start() };
    }
}
