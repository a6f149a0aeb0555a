//! Runs one turn. `world` is what the engine sees of the outside, and `worker` runs the turns that need a lease.

pub(crate) mod calls;
pub(crate) mod journal;
pub(crate) mod memory;
pub(crate) mod recent;
pub(crate) mod session;
pub(crate) mod worker;
pub(crate) mod world;
