//! Envelope encryption: a master key wraps data keys, and a data key seals what one owner stores.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use secrecy::{ExposeSecret, SecretBox};

const NONCE_BYTES: usize = 24;

#[derive(Debug, thiserror::Error)]
pub enum SealError {
    #[error("a master key is 32 bytes in base64, such as the output of `openssl rand -base64 32`")]
    MalformedKey,
    #[error("sealed data does not open with this key")]
    WrongKey,
}

pub struct DataKey(SecretBox<[u8; 32]>);

impl DataKey {
    pub fn generate() -> DataKey {
        DataKey::from_bytes(rand::random())
    }

    fn from_bytes(bytes: [u8; 32]) -> DataKey {
        DataKey(SecretBox::new(Box::new(bytes)))
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(self.0.expose_secret().into())
    }

    /// `place` names where the result is kept, so that it cannot be moved elsewhere and opened there.
    pub fn seal(&self, place: &[u8], plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.cipher().encrypt(&nonce.into(), Payload { msg: plain, aad: place });
        [&nonce[..], &sealed.expect("only inputs over 256 GiB fail")].concat()
    }

    pub fn open(&self, place: &[u8], sealed: &[u8]) -> Result<Vec<u8>, SealError> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_BYTES>().ok_or(SealError::WrongKey)?;
        self.cipher().decrypt(nonce.into(), Payload { msg: sealed, aad: place }).map_err(|_| SealError::WrongKey)
    }

    /// A keyed hash, which says whether two inputs are equal and nothing else.
    pub fn digest(&self, input: &[u8]) -> [u8; 32] {
        blake3::keyed_hash(&blake3::derive_key("baton digest", self.0.expose_secret()), input).into()
    }
}

pub struct MasterKey(DataKey);

impl MasterKey {
    /// A new key in the form that [`MasterKey::parse`] reads.
    pub fn generate_encoded() -> String {
        BASE64_STANDARD.encode(rand::random::<[u8; 32]>())
    }

    pub fn parse(encoded: &str) -> Result<MasterKey, SealError> {
        let bytes = BASE64_STANDARD.decode(encoded.trim()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(|bytes| MasterKey(DataKey::from_bytes(bytes))).ok_or(SealError::MalformedKey)
    }

    pub fn wrap(&self, owner: &[u8], key: &DataKey) -> Vec<u8> {
        self.0.seal(owner, key.0.expose_secret())
    }

    pub fn unwrap(&self, owner: &[u8], wrapped: &[u8]) -> Result<DataKey, SealError> {
        self.0.open(owner, wrapped)?.try_into().map(DataKey::from_bytes).map_err(|_| SealError::WrongKey)
    }

    /// Seals one value under a key of its own, so that changing the master key only rewraps keys.
    pub fn seal(&self, place: &[u8], plain: &[u8]) -> (Vec<u8>, Vec<u8>) {
        let key = DataKey::generate();
        (self.wrap(place, &key), key.seal(place, plain))
    }

    pub fn open(&self, place: &[u8], wrapped: &[u8], sealed: &[u8]) -> Result<Vec<u8>, SealError> {
        self.unwrap(place, wrapped)?.open(place, sealed)
    }
}
