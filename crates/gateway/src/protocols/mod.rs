//! The same conversations over A2A, AG-UI and MCP.

pub(crate) mod a2a;
pub(crate) mod ag_ui;
pub(crate) mod dialogue;
pub(crate) mod mcp;
