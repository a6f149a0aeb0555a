//! What the fuzz targets share.

pub mod streams;
mod values;

pub use values::*;
