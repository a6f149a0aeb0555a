//! Keeps tenants' requests away from private addresses, judged by what a name resolves to when it is dialled.

use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use baton_engine::{Failure, FailureKind};
use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::redirect::{Attempt, Policy};
use url::{Host, Url};

use crate::proxy::Proxies;

/// IANA's special-purpose ranges that are not globally reachable, with multicast.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 192.168.0.0/16 198.18.0.0/15 \
     198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 ::/96 64:ff9b:1::/48 100::/64 2001::/23 2001:db8::/32 2002::/16 fc00::/7 fe80::/10 fec0::/10 ff00::/8"
        .split_whitespace()
        .map(|range| range.parse().expect("a valid range"))
        .collect()
});

#[derive(Debug, thiserror::Error)]
#[error("the address is private, and BATON_ALLOW_OUTBOUND does not include it")]
pub struct Refused;

impl From<Refused> for Failure {
    fn from(refused: Refused) -> Failure {
        Failure::new(FailureKind::Unsafe, refused.to_string())
    }
}

#[derive(Clone)]
pub struct Guard {
    allowed: Arc<[IpNet]>,
    proxies: Arc<Proxies>,
}

pub fn builder(authorities: &[reqwest::Certificate]) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .tls_certs_merge(authorities.iter().cloned())
        .user_agent(concat!("baton/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
}

/// Which redirects a client follows.
#[derive(Clone, Copy, PartialEq)]
pub enum Redirects {
    Anywhere,
    SameOrigin,
    /// Within the origin, and only a 307 or a 308. The others turn a POST into a GET with no body.
    SameRequest,
}

impl Redirects {
    fn allow(self, redirect: &Attempt) -> bool {
        const MOST_REDIRECTS: usize = 5;
        let stays = redirect.previous().first().is_some_and(|first| first.origin() == redirect.url().origin());
        let is_allowed = match self {
            Redirects::Anywhere => true,
            Redirects::SameOrigin => stays,
            Redirects::SameRequest => stays && matches!(redirect.status().as_u16(), 307 | 308),
        };
        is_allowed && redirect.previous().len() <= MOST_REDIRECTS
    }
}

/// Follows redirects only within the origin. A key in a custom header would otherwise be sent on to another host.
pub fn within_origin() -> Policy {
    Policy::custom(|attempt| if Redirects::SameOrigin.allow(&attempt) { attempt.follow() } else { attempt.stop() })
}

impl Guard {
    pub fn new(allowed: Vec<IpNet>) -> Guard {
        Guard { allowed: allowed.into(), proxies: Proxies::from_environment().into() }
    }

    pub fn allowed(&self) -> &[IpNet] {
        &self.allowed
    }

    /// A proxy resolves the name again, so this holds only as far as the proxy's own rules do.
    async fn permits_name(&self, name: &str) -> bool {
        const INSIDE: [&str; 6] = ["localhost", "local", "internal", "svc", "lan", "arpa"];
        match tokio::net::lookup_host((name, 0)).await {
            Ok(mut addresses) => addresses.all(|address| self.permits(address.ip())),
            // Where all traffic goes through a proxy, public names often do not resolve.
            Err(_) => {
                !self.proxies.is_proxy(name)
                    && name.trim_end_matches('.').rsplit_once('.').is_some_and(|(_, top)| !INSIDE.contains(&top))
            }
        }
    }

    pub async fn url(&self, text: &str) -> Result<Url, Failure> {
        let url = self.parse(text)?;
        match url.domain().filter(|_| self.proxies.hides(&url)) {
            Some(name) if !self.permits_name(name).await => Err(Refused.into()),
            _ => Ok(url),
        }
    }

    fn permits(&self, address: IpAddr) -> bool {
        let address = match address.to_canonical() {
            // NAT64 carries an IPv4 address in its last bits.
            IpAddr::V6(v6) if v6.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from_bits(v6.to_bits() as u32).into()
            }
            address => address,
        };
        let among = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
        !among(&PRIVATE) || among(&self.allowed)
    }

    /// A literal address is never resolved, so it is checked here.
    fn permits_host(&self, url: &Url) -> bool {
        match url.host() {
            Some(Host::Ipv4(address)) => self.permits(address.into()),
            Some(Host::Ipv6(address)) => self.permits(address.into()),
            host => host.is_some(),
        }
    }

    fn parse(&self, text: &str) -> Result<Url, Failure> {
        let url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| Failure::new(FailureKind::Unsafe, "the endpoint is not an http or https URL"))?;
        if self.permits_host(&url) { Ok(url) } else { Err(Refused.into()) }
    }

    /// Whether the URL stays inside the ranges that the operator has allowed.
    pub async fn is_internal(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let addresses = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
        addresses.map(|address| address.ip()).any(|address| self.allowed.iter().any(|range| range.contains(&address)))
    }

    pub fn client(&self, follows: Redirects, authorities: &[reqwest::Certificate]) -> reqwest::Result<reqwest::Client> {
        let guard = self.clone();
        let redirects = Policy::custom(move |attempt| {
            // A redirect is judged at once, with no time to resolve a name that a proxy would hide.
            let is_hidden = follows == Redirects::Anywhere && guard.proxies.hides(attempt.url());
            let follows = if is_hidden { Redirects::SameOrigin } else { follows };
            match guard.permits_host(attempt.url()) {
                false => attempt.error(Refused),
                true if follows.allow(&attempt) => attempt.follow(),
                true => attempt.stop(),
            }
        });
        builder(authorities).dns_resolver(self.clone()).redirect(redirects).referer(false).build()
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let permitted: Vec<_> = tokio::net::lookup_host((name.as_str(), 0))
                .await?
                .filter(|address| guard.permits(address.ip()) || guard.proxies.is_proxy(name.as_str()))
                .collect();
            if permitted.is_empty() { Err(Refused.into()) } else { Ok(Box::new(permitted.into_iter()) as Addrs) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses_are_refused_in_every_spelling_unless_allowed() {
        let (closed, open) = (Guard::new(Vec::new()), Guard::new(vec!["127.0.0.0/8".parse().unwrap()]));
        for url in [
            "http://127.0.0.1/",
            "http://2130706433/",
            "http://0x7f.1/",
            "http://[::ffff:127.0.0.1]/",
            "http://[64:ff9b::7f00:1]/",
        ] {
            assert_eq!(closed.parse(url).unwrap_err().kind, FailureKind::Unsafe, "{url}");
            assert!(open.parse(url).is_ok(), "{url}");
        }
        for url in ["http://[::1]/", "http://10.1.2.3/", "http://[fd00::1]/", "file:///tmp/a"] {
            assert!(open.parse(url).is_err(), "{url}");
        }
        assert!(closed.parse("https://tools.example.com/a").is_ok());
    }
}
