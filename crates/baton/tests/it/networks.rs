//! Proxies, private certificate authorities, TLS to Postgres, and private ranges for one tenant.

use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::support::cluster::Cluster;
use crate::support::process::{Process, baton, finished};
use crate::support::*;

pub struct Certified {
    pub authority: tempfile::NamedTempFile,
    certificate: rcgen::Certificate,
    key: KeyPair,
}

pub fn certified(host: &str) -> Certified {
    let mut own = CertificateParams::default();
    own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    own.distinguished_name.push(rcgen::DnType::CommonName, "A test's own authority");
    let (issuer, key) =
        (CertifiedIssuer::self_signed(own, KeyPair::generate().unwrap()).unwrap(), KeyPair::generate().unwrap());
    let authority = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&authority, issuer.pem()).unwrap();
    Certified {
        authority,
        certificate: CertificateParams::new([host.into()]).unwrap().signed_by(&key, &issuer).unwrap(),
        key,
    }
}

impl Certified {
    fn acceptor(&self, protocols: &[&str]) -> tokio_rustls::TlsAcceptor {
        let key = PrivateKeyDer::try_from(self.key.serialize_der()).unwrap();
        let provider = tokio_rustls::rustls::crypto::aws_lc_rs::default_provider();
        let tls = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().unwrap();
        let mut tls = tls.with_no_client_auth().with_single_cert(vec![self.certificate.der().clone()], key).unwrap();
        tls.alpn_protocols = protocols.iter().map(|name| name.as_bytes().into()).collect();
        Arc::new(tls).into()
    }

    /// Serves the plain server at `url` over TLS, and gives its URL at `localhost`.
    pub async fn in_front_of(&self, url: &str) -> String {
        let (tls, listener) = (self.acceptor(&["http/1.1", "h2"]), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let (port, behind) = (listener.local_addr().unwrap().port(), url.replace("http://", ""));
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let (client, behind) = (tls.accept(client), behind.clone());
                tokio::spawn(async move {
                    tokio::io::copy_bidirectional(&mut client.await?, &mut TcpStream::connect(behind).await?).await
                });
            }
        });
        format!("https://localhost:{port}")
    }
}

/// Takes each CONNECT, whatever its host, and plays that host over TLS with `behind`. Gives the hosts that were asked for.
async fn proxy(certified: &Certified, behind: &Mock) -> (u16, Arc<Mutex<Vec<String>>>) {
    let (tls, listener) = (certified.acceptor(&[]), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (port, asked, behind) = (
        listener.local_addr().unwrap().port(),
        Arc::<Mutex<Vec<String>>>::default(),
        behind.url.replace("http://", ""),
    );
    let hosts = asked.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut client, mut head) = (BufReader::new(client), String::new());
            while !head.ends_with("\r\n\r\n") {
                client.read_line(&mut head).await.unwrap();
            }
            hosts.lock().unwrap().push(head.split(' ').nth(1).unwrap().into());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            if let Ok(mut client) = tls.accept(client).await {
                let mut server = TcpStream::connect(&behind).await.unwrap();
                tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut server).await });
            }
        }
    });
    (port, asked)
}

/// What a tool at `url` gives, or why it fails.
async fn look_up(server: &Server, url: &str) -> String {
    let flow = "AGENT: A\nGOAL: \"Look up\"\nTOOLS:\n  find() -> {found: string}\nFLOW:\n  look:\n    REASONING: false\n    CALL: find\n    \
        ON_SUCCESS:\n      RESPOND: \"{{result.found}}\"\n    ON_FAILURE:\n      RESPOND: \"{{error.code}}\"";
    server.deploy(&project(&format!("{flow}\n---\n[tools.find]\nurl = \"{url}\""))).await;
    server.chat().await.greeting
}

#[tokio::test]
async fn outbound_calls_use_the_proxy_and_the_added_authority_and_the_guard_still_holds() {
    let (tool, certified, base) = (
        Mock::in_turn([Reply::json(json!({"found": "yes"}))]).await,
        certified("tools.example"),
        Server::prepared().await,
    );
    let (port, asked) = proxy(&certified, &tool).await;
    let (proxy, bundle) = (format!("http://localhost:{port}"), certified.authority.path().to_str().unwrap());
    let asked = || std::mem::take(&mut *asked.lock().unwrap());

    let (_process, server) =
        Process::serve(&base, &[("HTTPS_PROXY", &proxy), ("BATON_CA_BUNDLE", bundle), ("BATON_ALLOW_OUTBOUND", "")])
            .await;
    assert_eq!(
        (look_up(&server, "https://tools.example/").await, asked()),
        ("yes".into(), vec!["tools.example:443".into()])
    );
    // Being the proxy opens no address to tenants, through it or beside it.
    for url in [
        format!("https://localhost:{port}"),
        format!("https://127.0.0.1:{port}"),
        tool.url.replace("127.0.0.1", "localhost"),
    ] {
        assert_eq!((look_up(&server, &url).await, asked().len()), ("unsafe".into(), 0), "{url}");
    }

    let (_process, server) =
        Process::serve(&base, &[("HTTPS_PROXY", &proxy), ("HTTP_PROXY", &proxy), ("NO_PROXY", "127.0.0.1")]).await;
    assert_eq!((look_up(&server, &tool.url).await, asked().len()), ("yes".into(), 0));
    assert_eq!((look_up(&server, "https://tools.example/").await, asked().len()), ("unreachable".into(), 1));
}

#[tokio::test]
async fn a_private_range_is_granted_to_one_tenant() {
    let tool = Mock::in_turn([Reply::json(json!({"found": "yes"}))]).await;
    let (_process, first) = Process::serve(&Server::prepared().await, &[("BATON_ALLOW_OUTBOUND", "")]).await;
    let (second, url) = (first.as_tenant("second").await, tool.url.replace("127.0.0.1", "localhost"));
    for (ranges, outcome) in [("127.0.0.0/8", "yes"), ("none", "unsafe")] {
        let grant = ["tenant", "limit", "first", "--allow-outbound", ranges];
        assert_eq!(finished(baton(&grant).env("DATABASE_URL", &first.database), "").await.0, 0);
        assert_eq!([look_up(&first, &url).await, look_up(&second, &url).await], [outcome, "unsafe"]);
    }
}

#[tokio::test]
async fn postgres_is_verified_by_its_certificate_and_its_name() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
    let (mut cluster, own, stranger) = (Cluster::start().await, certified("localhost"), certified("localhost"));
    let (data, owner) = (cluster.data(), cluster.data().metadata().unwrap().uid());
    let files = [
        ("server.crt", own.certificate.pem()),
        ("server.key", own.key.serialize_pem()),
        ("postgresql.auto.conf", "ssl = on".into()),
    ];
    for (name, content) in files {
        std::fs::write(data.join(name), content).unwrap();
        std::fs::set_permissions(data.join(name), std::fs::Permissions::from_mode(0o600)).unwrap();
        chown(data.join(name), Some(owner), None).unwrap();
    }
    cluster.crash();
    cluster.recover().await;
    let url = |host: &str, trusted: &Certified| {
        format!(
            "{}?sslmode=verify-full&sslrootcert={}",
            cluster.url.replace("127.0.0.1", host),
            trusted.authority.path().display()
        )
    };
    for refused in [url("127.0.0.1", &own), url("localhost", &stranger)] {
        let (code, _, complaint) = finished(baton(&["migrate"]).env("DATABASE_URL", refused), "").await;
        assert!(code == 1 && complaint.contains("certificate"), "{complaint}");
    }
    let (_process, server) = Process::serve(&Server::prepared_on(url("localhost", &own)).await, &[]).await;
    server.deploy(&library()).await;
    assert!(server.chat().await.greeting.contains("Welcome"));
    assert_eq!(server.count("SELECT count(*) FROM pg_stat_ssl WHERE NOT ssl").await, 0);
}
