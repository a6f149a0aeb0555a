//! Stored structs that leave out their empty fields.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a stored struct whose fields are left out while they have their default values.
/// An unknown field is an error, so that renaming one cannot drop stored data in silence.
macro_rules! sparse {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        $visibility struct $name {
            $($(#[$field_meta])* #[serde(skip_serializing_if = "crate::sparse::is_default")] $field_visibility $field: $kind,)*
        }
    };
}

pub(crate) use sparse;
