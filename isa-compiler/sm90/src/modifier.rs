//! Enumerated fields: each value with its code and its spelling.

/// A field that takes one of a few named values.
pub trait Modifier: Copy + Default + PartialEq + 'static {
    const ALL: &'static [Self];

    fn code(self) -> u64;

    /// What the value adds to the disassembly.
    fn text(self) -> &'static str;
}

/// Declares a [`Modifier`]. The first value is the default.
macro_rules! modifier {
    ($($(#[$doc:meta])* $name:ident {
        $(#[$first_doc:meta])* $first:ident = $first_code:literal $first_text:literal
        $(, $(#[$value_doc:meta])* $value:ident = $code:literal $text:literal)* $(,)?
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[$first_doc])*
            #[default]
            $first = $first_code,
            $($(#[$value_doc])* $value = $code,)*
        }

        impl $crate::Modifier for $name {
            const ALL: &'static [Self] = &[Self::$first, $(Self::$value),*];

            fn code(self) -> u64 {
                self as u64
            }

            fn text(self) -> &'static str {
                match self {
                    Self::$first => $first_text,
                    $(Self::$value => $text,)*
                }
            }
        }
    )*};
}

pub(crate) use modifier;
