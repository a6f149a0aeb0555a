//! Where the router gets embedding models.

use std::sync::Arc;

use async_trait::async_trait;
use baton_abl::Program;
use baton_engine::Project;
use baton_nlu::{Embedder, EmbeddingModel};

#[async_trait]
pub trait Embedders: Send + Sync {
    /// Loads the model if this is its first use. None if it cannot be had now, and the reason is then in the log.
    async fn get(&self, model: EmbeddingModel) -> Option<Arc<Embedder>>;
}

/// None if the project has nothing to classify or search.
pub fn embedding_model(program: &Program) -> Option<EmbeddingModel> {
    let languages = program.settings.languages.iter().map(|tag| tag.get_ref().as_str());
    Project::uses_embeddings(program).then(|| EmbeddingModel::for_languages(languages))
}
