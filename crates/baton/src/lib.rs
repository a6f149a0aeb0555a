//! The binary: its commands, its settings, and the wiring of a server.

mod articles;
mod cli;
mod client;
mod commands;
mod download;
pub mod embeddings;
mod flow_summary;
pub mod folder;
mod listener;
pub mod live;
mod logging;
mod lsp;
mod mocks;
mod model_call;
pub mod postgres;
mod sarif;
mod secret_files;
pub mod server;
pub mod settings;
pub mod testing;
pub mod transcript;

pub use cli::Cli;
