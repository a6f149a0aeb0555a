//! Certificate authorities that the operator adds to the system's.

use std::path::Path;

/// The content of a PEM file, which must hold a certificate.
pub fn read_authorities(file: &Path) -> Result<Vec<u8>, String> {
    let pem = std::fs::read(file).map_err(|error| format!("could not read {}: {error}", file.display()))?;
    match reqwest::Certificate::from_pem_bundle(&pem) {
        Ok(found) if !found.is_empty() => Ok(pem),
        _ => Err(format!("{} holds no certificates in PEM form", file.display())),
    }
}
