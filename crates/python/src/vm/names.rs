//! The special names that the interpreter looks up often, interned once.

use crate::compile::code::{Binary, Comparison};
use crate::value::Str;
use std::rc::Rc;

macro_rules! names {
    ($($name:ident)*) => {
        /// Each field is its own name between double underscores.
        pub(crate) struct Names {
            $(pub $name: Str,)*
            /// By [`Binary`].
            pub binary: [Str; 13],
            pub reflected: [Str; 13],
            pub in_place: [Str; 13],
            /// By [`Comparison`].
            pub comparison: [Str; 6],
        }

        impl Names {
            fn new() -> Self {
                let family = |prefix: &str| {
                    Binary::ALL.map(|op| Str::interned(&format!("__{prefix}{}__", op.stem())))
                };
                Self {
                    $($name: Str::interned(concat!("__", stringify!($name), "__")),)*
                    binary: family(""),
                    reflected: family("r"),
                    in_place: family("i"),
                    comparison: Comparison::ALL.map(|test| Str::interned(test.method())),
                }
            }
        }
    };
}

names!(
    bool call class contains delattr delete delitem enter exit get getattr getattribute getitem hash
    index init instancecheck iter kwdefaults len new next set setattr setitem subclasscheck
);

impl Names {
    pub fn shared() -> Rc<Self> {
        thread_local! {
            static NAMES: Rc<Names> = Rc::new(Names::new());
        }
        NAMES.with(Rc::clone)
    }
}
