//! Stored structs that leave out their empty fields.

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a stored struct whose fields are left out while they have their default values.
/// An unknown field is an error, so that renaming one cannot drop stored data in silence.
macro_rules! sparse {
    ($(#[$meta:meta])* $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        $visibility struct $name {
            $($(#[$field_meta])* $field_visibility $field: $kind,)*
        }

        // The derived form would build each field's default twice, at every turn.
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                static DEFAULT: std::sync::LazyLock<$name> = std::sync::LazyLock::new($name::default);
                let (default, mut map) = (&*DEFAULT, serializer.serialize_map(None)?);
                $(if self.$field != default.$field {
                    map.serialize_entry(stringify!($field), &self.$field)?;
                })*
                map.end()
            }
        }
    };
}

pub(crate) use sparse;
