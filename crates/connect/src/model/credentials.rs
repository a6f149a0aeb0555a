//! How a call proves who makes it: with a key, or with a cloud's short-lived credentials.

use baton_engine::{Failure, FailureKind};
use bytes::Bytes;
use http::HeaderValue;
use http::request::Parts;
use reqsign_core::{Context, HttpSend, OsEnv, ProvideCredentialChain, SignRequest, Signer};
use sha2::{Digest, Sha256};
use {reqsign_aws_v4 as aws, reqsign_azure_storage as azure, reqsign_google as google};

use super::endpoint::Endpoint;
use super::protocol::Protocol;
use super::{ModelTarget, Owner, Provider};
use crate::http::body_of;

const AZURE_SCOPE: &str = "https://cognitiveservices.azure.com/.default";
const GOOGLE_SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub(super) enum Source {
    None,
    Key(&'static str, HeaderValue),
    Cloud(Cloud),
}

/// All that a signer is made from. With no key, it uses the server's own identity.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Cloud {
    Azure,
    Aws { service: &'static str, region: String, key: Option<(String, String)> },
    Google { service_account: Option<String> },
}

impl Source {
    pub fn of(target: &ModelTarget, endpoint: &Endpoint) -> Result<Source, String> {
        let Some(key) = &target.api_key else {
            let cloud = match target.provider {
                Provider::Azure => Cloud::Azure,
                Provider::Bedrock => aws_cloud(endpoint, None),
                Provider::Vertex => Cloud::Google { service_account: None },
                _ => return Ok(Source::None),
            };
            return match target.owner {
                Owner::Operator => Ok(Source::Cloud(cloud)),
                Owner::Tenant => Err(format!("a tenant's `{}` model needs a key", target.provider.name())),
            };
        };
        let access_key = key.split_once(':').filter(|(id, _)| id.bytes().all(|byte| byte.is_ascii_alphanumeric()));
        let (header, value) = match (target.provider, endpoint.protocol) {
            (Provider::Bedrock, _) if access_key.is_some() => {
                return Ok(Source::Cloud(aws_cloud(endpoint, access_key)));
            }
            (Provider::Vertex, _) if key.starts_with('{') => return service_account(key).map(Source::Cloud),
            (Provider::Gemini | Provider::Vertex, _) => ("x-goog-api-key", key.clone()),
            (_, Protocol::Messages) => ("x-api-key", key.clone()),
            (Provider::Azure, _) => ("api-key", key.clone()),
            // A user and a password in the URL take this header.
            _ if !endpoint.url.username().is_empty() => return Ok(Source::None),
            _ => ("authorization", format!("Bearer {key}")),
        };
        let mut value = HeaderValue::from_str(&value).map_err(|_| "the key has a character that no header can hold")?;
        value.set_sensitive(true);
        Ok(Source::Key(header, value))
    }
}

fn aws_cloud(endpoint: &Endpoint, key: Option<(&str, &str)>) -> Cloud {
    let host = endpoint.url.host_str().unwrap_or_default();
    let in_host = host.split('.').skip_while(|label| !label.starts_with("bedrock-")).nth(1).map(String::from);
    Cloud::Aws {
        service: if host.contains("bedrock-mantle.") { "bedrock-mantle" } else { "bedrock" },
        region: in_host.or_else(|| std::env::var("AWS_REGION").ok()).unwrap_or_else(|| "us-east-1".into()),
        key: key.map(|(id, secret)| (id.into(), secret.into())),
    }
}

/// Google's other kinds of credential file name a URL, a file or a program to get a token from, so none is taken.
fn service_account(json: &str) -> Result<Cloud, String> {
    match serde_json::from_str::<serde_json::Value>(json) {
        Ok(key) if key["type"] == "service_account" => Ok(Cloud::Google { service_account: Some(json.into()) }),
        _ => Err("a `vertex` model's key is an API key, or the JSON key of a service account".into()),
    }
}

/// Keeps its credentials until they are about to lapse.
#[derive(Clone)]
pub(super) enum CloudSigner {
    Azure(Signer<azure::Credential>),
    Aws(Signer<aws::Credential>),
    Google(Signer<google::Credential>),
}

impl CloudSigner {
    pub fn new(cloud: &Cloud, owner: Owner, client: &reqwest::Client) -> CloudSigner {
        let context = Context::new()
            .with_http_send(Sender(client.clone()))
            .with_crypto(reqsign_crypto_rustcrypto::RustCryptoProvider::new());
        // A tenant's signer cannot see the files and variables that the server's identity is in.
        let context = match owner {
            Owner::Operator => context.with_env(OsEnv).with_file_read(reqsign_file_read_tokio::TokioFileRead),
            Owner::Tenant => context,
        };
        match cloud {
            Cloud::Azure => {
                let sources = ProvideCredentialChain::new()
                    .push(azure::WorkloadIdentityCredentialProvider::new().with_scope(AZURE_SCOPE))
                    .push(azure::ClientSecretCredentialProvider::new().with_scope(AZURE_SCOPE));
                CloudSigner::Azure(Signer::new(context, sources, AzureBearer))
            }
            Cloud::Aws { service, region, key } => {
                let signer = aws::RequestSigner::new(service, region)
                    .with_percent_encoding_mode(aws::PercentEncodingMode::Double);
                CloudSigner::Aws(match key {
                    Some((id, secret)) => Signer::new(context, aws::StaticCredentialProvider::new(id, secret), signer),
                    // The instance's metadata holds the node's role, and not the pod's.
                    None => Signer::new(context, aws::DefaultCredentialProvider::builder().no_imds().build(), signer),
                })
            }
            Cloud::Google { service_account } => {
                let signer = google::RequestSigner::new("aiplatform").with_scope(GOOGLE_SCOPE);
                CloudSigner::Google(match service_account {
                    Some(json) => Signer::new(context, google::StaticCredentialProvider::new(json), signer),
                    None => Signer::new(context, google::DefaultCredentialProvider::new(), signer),
                })
            }
        }
    }

    /// The headers that prove a POST of `body` to `url`.
    pub async fn headers(&self, url: &url::Url, body: &[u8]) -> Result<http::HeaderMap, Failure> {
        let unsigned = http::Request::post(url.as_str()).body(());
        let unsigned =
            unsigned.map_err(|_| Failure::unsent(FailureKind::NotConfigured, "the model's URL is not valid"))?;
        let request = &mut unsigned.into_parts().0;
        let signed = match self {
            CloudSigner::Azure(signer) => signer.sign(request, None).await,
            CloudSigner::Google(signer) => signer.sign(request, None).await,
            CloudSigner::Aws(signer) => {
                let hash = HeaderValue::try_from(hex::encode(Sha256::digest(body))).expect("hex digits fit a header");
                request.headers.insert(aws::constants::X_AMZ_CONTENT_SHA_256, hash);
                signer.sign(request, None).await
            }
        };
        signed.map_err(|error| Failure {
            said: error.to_string(),
            ..Failure::unsent(FailureKind::NotConfigured, "the cloud's credentials could not be had")
        })?;
        Ok(std::mem::take(&mut request.headers))
    }
}

/// The library's own signer is for Azure Storage, and adds that service's headers.
#[derive(Debug)]
struct AzureBearer;

impl SignRequest for AzureBearer {
    type Credential = azure::Credential;

    async fn sign_request(
        &self,
        _: &Context,
        request: &mut Parts,
        credential: Option<&azure::Credential>,
        _: Option<std::time::Duration>,
    ) -> reqsign_core::Result<()> {
        let Some(azure::Credential::BearerToken { token, .. }) = credential else {
            return Err(reqsign_core::Error::credential_invalid("Microsoft Entra gave no access token"));
        };
        request.headers.insert(http::header::AUTHORIZATION, format!("Bearer {token}").parse()?);
        Ok(())
    }
}

/// Fetches tokens with the client that the model itself is called with, and within the same bound.
#[derive(Debug)]
struct Sender(reqwest::Client);

impl HttpSend for Sender {
    async fn http_send(&self, request: http::Request<Bytes>) -> reqsign_core::Result<http::Response<Bytes>> {
        let failed = |why: String| reqsign_core::Error::unexpected(format!("the token service: {why}"));
        let request = request.try_into().map_err(|error: reqwest::Error| failed(error.to_string()))?;
        let response = self.0.execute(request).await.map_err(|error| failed(error.without_url().to_string()))?;
        let mut reply = http::Response::new(Bytes::new());
        *reply.status_mut() = response.status();
        *reply.headers_mut() = response.headers().clone();
        *reply.body_mut() = body_of(response, &drop).await.map_err(|attempt| failed(attempt.failure.detail))?.into();
        Ok(reply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_operators_model_can_do_without_a_clouds_key() {
        for model in ["azure/m", "bedrock/m", "vertex/m"] {
            let parsed = |owner| ModelTarget::parse(model, Some("https://h/projects/p"), Some(" \n"), owner).err();
            assert_eq!(parsed(Owner::Operator), None);
            assert!(parsed(Owner::Tenant).unwrap().contains("needs a key"), "{model}");
        }
    }

    #[test]
    fn a_google_file_that_points_to_another_source_of_tokens_is_refused() {
        let key = r#"{"type": "external_account", "credential_source": {"file": "/var/run/token"}}"#;
        let parsed = ModelTarget::parse("vertex/m", Some("https://h/projects/p"), Some(key), Owner::Tenant);
        assert!(parsed.err().unwrap().contains("service account"));
    }

    #[test]
    fn a_bedrock_call_is_signed_for_the_service_and_the_region_in_its_host() {
        let cases = [
            ("bedrock-runtime.eu-west-3.amazonaws.com", "bedrock", "eu-west-3"),
            ("vpce-1-a.bedrock-runtime.ap-south-1.vpce.amazonaws.com", "bedrock", "ap-south-1"),
            ("bedrock-mantle.us-west-2.api.aws", "bedrock-mantle", "us-west-2"),
        ];
        for (host, service, region) in cases {
            let endpoint = Endpoint { protocol: Protocol::Converse, url: format!("https://{host}").parse().unwrap() };
            assert!(aws_cloud(&endpoint, None) == Cloud::Aws { service, region: region.into(), key: None }, "{host}");
        }
    }
}
