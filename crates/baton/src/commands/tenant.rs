use anyhow::{Result, bail};
use baton_gateway::{Role, add_key, new_key};

use crate::settings::Database;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a tenant, and print an admin key for it. For one that exists, print another key
    Create {
        name: String,
        #[command(flatten)]
        database: Database,
    },
}

pub async fn run(Command::Create { name, database }: Command) -> Result<()> {
    if name.trim().is_empty() || name.len() > 200 || name.contains(char::is_control) {
        bail!("a tenant's name has 1 to 200 characters");
    }
    let store = database.connect().await?;
    store.prepare().await?;
    let ((tenant, created), key) = (store.ensure_tenant(&name).await?, new_key());
    if !created {
        tracing::info!("the tenant already exists, so this is one more admin key for it");
    }
    add_key(&store, tenant.id, &key, Role::Admin, "admin").await?;
    super::print(serde_json::json!({"tenant": name, "key": key}))
}
