//! Reading a database URL.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sqlx::Error;
use sqlx::postgres::{PgConnectOptions, PgSslMode};

/// `sslrootcert=system` means what it does to `psql`: the system's authorities, and a checked host name.
pub(crate) fn parse(url: &str) -> Result<PgConnectOptions, Error> {
    // PgBouncer refuses this startup parameter, and no float is read as text.
    let options = url.parse::<PgConnectOptions>()?.extra_float_digits(None).application_name("baton");
    if setting(url, "sslrootcert").as_deref() != Some("system") {
        return Ok(options);
    }
    if let Some(mode) = setting(url, "sslmode").filter(|mode| mode != "verify-full") {
        return Err(Error::Configuration(format!("sslrootcert=system needs sslmode=verify-full, not {mode}").into()));
    }
    let authorities = rustls_native_certs::load_native_certs().certs.into_iter().map(|certificate| {
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(certificate))
    });
    Ok(options.ssl_mode(PgSslMode::VerifyFull).ssl_root_cert_from_pem(authorities.collect::<String>().into()))
}

/// From the URL, or else from the variable that `psql` would read.
fn setting(url: &str, name: &str) -> Option<String> {
    let (_, query) = url.split_once('?').unwrap_or_default();
    let written = query.rsplit('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
    written.map(String::from).or_else(|| std::env::var(format!("PG{}", name.to_uppercase())).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_systems_authorities_need_a_checked_host_name() {
        let mode = |query| parse(&format!("postgres://db/baton?{query}")).map(|options| options.get_ssl_mode());
        assert!(matches!(mode("sslrootcert=system"), Ok(PgSslMode::VerifyFull)));
        assert!(matches!(mode("sslmode=verify-full&sslrootcert=system"), Ok(PgSslMode::VerifyFull)));
        assert!(matches!(mode("sslmode=require&sslrootcert=system.pem"), Ok(PgSslMode::Require)));
        assert!(mode("sslmode=require&sslrootcert=system").unwrap_err().to_string().contains("verify-full"));
    }
}
