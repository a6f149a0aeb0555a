//! Gets the embedding models: from a folder that the user names, or else from Hugging Face, once.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use baton_engine::{Project, articles_of};
use baton_nlu::{Embedder, EmbeddingModel};
use baton_router::{Embedders, embedding_model};
use tokio::sync::Mutex;

use crate::articles::embed_here;
use crate::download::{check_sha256, download, is_not_found};
use crate::settings::CaBundle;

const HUB: &str = "https://huggingface.co";
/// A server waits this long after a model fails to load, and twice as long after each further failure.
const FIRST_RETRY: Duration = Duration::from_secs(2);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

struct Repository {
    name: &'static str,
    /// So that a later upload does not break the download.
    commit: &'static str,
    /// Where its files are within the folder that the user names.
    subfolder: &'static str,
    onnx: Pinned,
    tokenizer: Pinned,
}

struct Pinned {
    path: &'static str,
    sha256: &'static str,
    bytes: u64,
}

const ENGLISH: Repository = Repository {
    name: "Xenova/all-MiniLM-L6-v2",
    commit: "751bff37182d3f1213fa05d7196b954e230abad9",
    subfolder: "",
    onnx: Pinned {
        path: "onnx/model_quantized.onnx",
        sha256: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
        bytes: 22_972_370,
    },
    tokenizer: Pinned {
        path: "tokenizer.json",
        sha256: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
        bytes: 711_661,
    },
};
const MULTILINGUAL: Repository = Repository {
    name: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    commit: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    subfolder: "multilingual",
    onnx: Pinned {
        path: "onnx/model_quint8_avx2.onnx",
        sha256: "98a01d88b7de996cdea58c32ca71208c09968d143798814b2ea09d3439dc334f",
        bytes: 118_453_870,
    },
    tokenizer: Pinned {
        path: "tokenizer.json",
        sha256: "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8",
        bytes: 9_081_518,
    },
};

#[derive(clap::Args, Clone, Default)]
pub struct Embeddings {
    /// A folder with the embedding models' files, or `off` to classify by words alone. Downloaded if unset
    #[arg(long = "embeddings", env = "BATON_EMBEDDINGS", value_name = "FOLDER")]
    source: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) ca_bundle: CaBundle,
}

impl Embeddings {
    /// Loads a model only if the project has something to classify or search.
    pub async fn prepare(&self, mut program: baton_abl::Program) -> Result<Project> {
        let embedder = match embedding_model(&program) {
            Some(model) => self.load(model).await?,
            None => None,
        };
        let articles = articles_of(&mut program);
        let vectors = embedder.as_ref().map(|embedder| embed_here(&articles, embedder)).transpose()?;
        Ok(Project::new(program, embedder.as_ref()).with_articles(articles, embedder.zip(vectors)))
    }

    /// Loads the English model now, so that a wrong folder stops the server from starting.
    pub async fn for_server(&self) -> Result<Option<Arc<dyn Embedders>>> {
        if self.is_off() {
            return Ok(None);
        }
        let mut english = Slot::default();
        english.record(self.load(EmbeddingModel::English).await?);
        let english = Arc::new(Mutex::new(english));
        Ok(Some(Arc::new(OnDemand { embeddings: self.clone(), english, multilingual: Arc::default() })))
    }

    /// A folder that was named must hold the model. A download that fails leaves the lexical stage.
    pub async fn load(&self, model: EmbeddingModel) -> Result<Option<Arc<Embedder>>> {
        if self.is_off() {
            return Ok(None);
        }
        let repository = match model {
            EmbeddingModel::English => &ENGLISH,
            EmbeddingModel::Multilingual => &MULTILINGUAL,
        };
        let Repository { name, subfolder, onnx, tokenizer, .. } = repository;
        let ca_bundle = &self.ca_bundle;
        let (onnx, tokenizer) = match &self.source {
            Some(folder) => {
                let folder = folder.join(subfolder);
                let lacking = || format!("BATON_EMBEDDINGS does not hold {name}");
                (onnx.read(&folder).await.with_context(lacking)?, tokenizer.read(&folder).await.with_context(lacking)?)
            }
            None => match tokio::try_join!(onnx.fetch(repository, ca_bundle), tokenizer.fetch(repository, ca_bundle)) {
                Ok(files) => files,
                Err(error) => {
                    tracing::warn!(
                        "intents will be classified by their words alone, because {name} could not be had \
                         ({error:#}); set BATON_EMBEDDINGS to a folder that holds it, or to `off`"
                    );
                    return Ok(None);
                }
            },
        };
        let embedder = tokio::task::spawn_blocking(move || Embedder::new(model, onnx, &tokenizer)).await?;
        Ok(Some(Arc::new(embedder.map_err(|error| anyhow!("could not load {name}: {error}"))?)))
    }

    fn is_off(&self) -> bool {
        self.source.as_deref() == Some(Path::new("off"))
    }
}

/// A server's models, each loaded once and shared by all tenants.
struct OnDemand {
    embeddings: Embeddings,
    english: Arc<Mutex<Slot>>,
    multilingual: Arc<Mutex<Slot>>,
}

#[derive(Default)]
struct Slot {
    embedder: Option<Arc<Embedder>>,
    /// When the last try failed, and how long to wait from then.
    failure: Option<(Instant, Duration)>,
}

impl Slot {
    fn is_due(&self) -> bool {
        self.embedder.is_none() && self.failure.is_none_or(|(at, wait)| at.elapsed() >= wait)
    }

    fn record(&mut self, embedder: Option<Arc<Embedder>>) {
        let wait = self.failure.map_or(FIRST_RETRY, |(_, wait)| LONGEST_RETRY.min(2 * wait));
        self.failure = embedder.is_none().then(|| (Instant::now(), wait));
        self.embedder = embedder;
    }
}

#[async_trait]
impl Embedders for OnDemand {
    async fn get(&self, model: EmbeddingModel) -> Option<Arc<Embedder>> {
        let slot = match model {
            EmbeddingModel::English => &self.english,
            EmbeddingModel::Multilingual => &self.multilingual,
        };
        let mut slot = slot.clone().lock_owned().await;
        if !slot.is_due() {
            return slot.embedder.clone();
        }
        let embeddings = self.embeddings.clone();
        let load = async move {
            let embedder = embeddings.load(model).await.unwrap_or_else(|error| {
                tracing::error!("intents will be classified by their words alone until this is put right: {error:#}");
                None
            });
            if embedder.is_some() {
                tracing::info!(?model, "loaded an embedding model");
            }
            slot.record(embedder.clone());
            embedder
        };
        // In a task of its own, so that a download goes on when the request that began it gives up.
        tokio::spawn(load).await.ok()?
    }
}

impl Pinned {
    fn checked(&self, content: Vec<u8>) -> Result<Vec<u8>> {
        check_sha256(self.path, &content, self.sha256)?;
        Ok(content)
    }

    async fn read(&'static self, folder: &Path) -> Result<Vec<u8>> {
        let path = folder.join(self.path);
        let read =
            move || self.checked(std::fs::read(&path).with_context(|| format!("could not read {}", path.display()))?);
        tokio::task::spawn_blocking(read).await?
    }

    async fn fetch(&'static self, repository: &Repository, ca_bundle: &CaBundle) -> Result<Vec<u8>> {
        let cache = dirs::cache_dir().context("this user has no cache folder")?.join("baton").join(repository.name);
        if let Ok(content) = self.read(&cache).await {
            return Ok(content);
        }
        let content = self.download(repository, ca_bundle).await?;
        let check_and_keep = move || {
            let content = self.checked(content)?;
            if let Err(error) = keep(&cache.join(self.path), &content) {
                tracing::warn!("{} will be downloaded again next time: {error:#}", self.path);
            }
            Ok(content)
        };
        tokio::task::spawn_blocking(check_and_keep).await?
    }

    async fn download(&self, Repository { name, commit, .. }: &Repository, ca_bundle: &CaBundle) -> Result<Vec<u8>> {
        let hub = std::env::var("HF_ENDPOINT").unwrap_or_else(|_| HUB.into());
        let url = |revision| format!("{}/{name}/resolve/{revision}/{}", hub.trim_end_matches('/'), self.path);
        match download(&url(*commit), self.bytes, ca_bundle).await {
            // Some mirrors serve only the branch. The checksum holds either way.
            Err(error) if is_not_found(&error) => download(&url("main"), self.bytes, ca_bundle).await,
            content => content,
        }
    }
}

/// Written beside its place and renamed, so that another process never reads half of it.
pub(crate) fn keep(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().context("the cache has no folder")?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(path)?;
    Ok(())
}
