//! Everything that passes from one thread to another, or out to a remote agent or a person.
//!
//! Each crossing is built here from an allow-list, and its receipt is read off the same object. The threads that are
//! not active are private to this folder, so there is no other way for a value or a message to move.

mod branches;
mod build;
mod crossing;
mod diversion;
mod outside;
mod returns;
mod stack;

pub(crate) use self::branches::{Branch, open_branch};
pub(crate) use self::build::{
    Rejection, arrive, cross_by_route, cross_from_outside, cross_to_branch, cross_to_delegate, note_rejection,
    open_thread,
};
pub(crate) use self::crossing::Crossing;
pub(crate) use self::diversion::Diversion;
pub use self::outside::DeskCase;
pub(crate) use self::outside::{cross_to_desk, remote_envelope, remote_message};
pub(crate) use self::returns::{Return, cross_back};
pub(crate) use self::stack::Stack;
