//! The downloads of Postgres and of the embedding model, from a server with a private certificate.

use std::path::Path;
use std::process::Command;

use baton::postgres::release::install;
use baton::settings::CaBundle;
use sha2::{Digest, Sha256};

use crate::networks::certified;
use crate::support::process::{baton, finished};
use crate::support::*;

/// A release for any system, whose programs are this shell script. `checksum` stands in for the true one.
async fn release(script: &'static str, checksum: Option<&'static str>) -> Mock {
    Mock::start(move |request| {
        let (name, ending) = request.uri.rsplit('/').next().unwrap().split_once(".tar.gz").unwrap();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
        for program in ["postgres", "initdb"] {
            let (mut header, content) = (tar::Header::new_gnu(), format!("#!/bin/sh\n{script}\n"));
            header.set_mode(0o755);
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, format!("{name}/bin/{program}"), content.as_bytes()).unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap();
        let sum = checksum.map_or(hex::encode(Sha256::digest(&archive)), |digit| digit.repeat(64));
        match ending {
            ".sha256" => Reply::Raw(200, Vec::new(), format!("{sum}  {name}.tar.gz\n")),
            _ => Reply::Binary("application/gzip", archive),
        }
    })
    .await
}

async fn failure(releases: &str, cache: &Path) -> String {
    format!("{:#}", install(releases, cache, &CaBundle::default()).await.unwrap_err())
}

#[tokio::test]
async fn postgres_is_downloaded_once_in_one_version_with_the_added_authority() {
    let (releases, certified, cache) =
        (release("echo ready", None).await, certified("localhost"), tempfile::tempdir().unwrap());
    let url = certified.in_front_of(&releases.url).await;
    assert!(failure(&url, cache.path()).await.contains("certificate"));

    let ca_bundle = CaBundle { ca_file: Some(certified.authority.path().into()) };
    for _ in 0..2 {
        let programs = install(&url, cache.path(), &ca_bundle).await.unwrap();
        assert_eq!(Command::new(programs.join("postgres")).output().unwrap().stdout, b"ready\n");
    }
    let asked: Vec<String> = releases.requests().into_iter().map(|request| request.uri).collect();
    assert!(asked.len() == 2 && asked.iter().all(|path| path.starts_with("/17.11.0/postgresql-17.11.0-")), "{asked:?}");
}

#[tokio::test]
async fn a_download_that_is_damaged_or_cannot_run_says_what_to_install() {
    let cache = tempfile::tempdir().unwrap();
    let said = failure(&release("", Some("0")).await.url, cache.path()).await;
    assert!(said.contains("does not have the SHA-256") && said.contains("apt install postgresql"), "{said}");
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);

    let loader =
        "echo \"$0: error while loading shared libraries: libxml2.so.2: cannot open shared object file\" >&2; exit 127";
    let releases = release(loader, None).await;
    for _ in 0..2 {
        let said = failure(&releases.url, cache.path()).await;
        assert!(said.contains("it needs libxml2.so.2, which") && said.contains("pacman -S postgresql"), "{said}");
    }
    assert_eq!(releases.requests().len(), 2);
}

#[tokio::test]
async fn each_embedding_model_is_asked_for_by_its_commit_first_with_the_added_authority() {
    let certified = certified("localhost");
    let abl = "SUPERVISOR: Gym\nGOAL: \"Route\"\nINTENTS:\n  a: \"Book\"\n  b: \"Cancel\"\nHANDOFF:\n  - TO: Staff\n    \
        WHEN: intent.category == \"b\"\nAGENT: Staff\nGOAL: \"Help\"";
    let by_commit = regex::Regex::new("/resolve/[0-9a-f]{40}/").unwrap();
    for (languages, model) in [("\"en\"", "/all-MiniLM"), ("\"en\", \"de\"", "/paraphrase-multilingual")] {
        let hub = Mock::in_turn([Reply::status(404)]).await;
        let folder = written(&project(&format!("{abl}\n---\nlanguages = [{languages}]")));
        let mut command = baton(&["classify"]);
        command.arg(folder.path()).env_remove("BATON_EMBEDDINGS").env("BATON_CA_BUNDLE", certified.authority.path());
        command.env("HF_ENDPOINT", certified.in_front_of(&hub.url).await);
        finished(command.env("HOME", folder.path()).env("XDG_CACHE_HOME", folder.path()), "").await;
        let asked: Vec<String> = hub.requests().into_iter().map(|request| request.uri).collect();
        assert!(asked[0].contains(model) && by_commit.is_match(&asked[0]), "{asked:?}");
        assert!(asked.iter().any(|path| path.contains("/resolve/main/")), "{asked:?}");
    }
}
