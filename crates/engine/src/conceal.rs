//! Rewrites what a conversation has kept, once a value in it has proved sensitive.
//!
//! Each stored type lists its fields that can hold a user's words. Names of agents, steps and fields are left alone,
//! even if a secret is the same word.

use std::collections::BTreeMap;

use baton_privacy::{LateSecrets, Text};
use indexmap::IndexMap;
use serde_json::{Map, Value};

pub trait Conceal {
    fn conceal(&mut self, secrets: &LateSecrets);
}

macro_rules! conceals {
    ($type:ty: $($field:tt),+) => {
        impl $crate::conceal::Conceal for $type {
            fn conceal(&mut self, secrets: &baton_privacy::LateSecrets) {
                $($crate::conceal::Conceal::conceal(&mut self.$field, secrets);)+
            }
        }
    };
}
pub(crate) use conceals;

impl Conceal for Text {
    fn conceal(&mut self, secrets: &LateSecrets) {
        if let Some(concealed) = secrets.conceal(self.as_stored()) {
            *self = concealed;
        }
    }
}

impl Conceal for Value {
    fn conceal(&mut self, secrets: &LateSecrets) {
        let concealed = match self {
            Value::Array(items) => return items.conceal(secrets),
            Value::Object(entries) => return entries.conceal(secrets),
            Value::String(text) => secrets.conceal(text),
            Value::Number(number) => secrets.conceal_number(number),
            _ => None,
        };
        if let Some(concealed) = concealed {
            *self = concealed.into();
        }
    }
}

macro_rules! conceals_each {
    ($($type:ty, [$($generics:tt)*], $each:ident;)+) => {$(
        impl<$($generics)*> Conceal for $type {
            fn conceal(&mut self, secrets: &LateSecrets) {
                self.$each().for_each(|item| item.conceal(secrets));
            }
        }
    )+};
}

conceals_each! {
    Option<T>, [T: Conceal], iter_mut;
    Vec<T>, [T: Conceal], iter_mut;
    BTreeMap<K, T>, [K, T: Conceal], values_mut;
    IndexMap<K, T>, [K, T: Conceal], values_mut;
    Map<String, Value>, [], values_mut;
}

impl<T: Conceal> Conceal for Box<T> {
    fn conceal(&mut self, secrets: &LateSecrets) {
        T::conceal(self, secrets);
    }
}

/// A name and its value.
impl<K, T: Conceal> Conceal for (K, T) {
    fn conceal(&mut self, secrets: &LateSecrets) {
        self.1.conceal(secrets);
    }
}
