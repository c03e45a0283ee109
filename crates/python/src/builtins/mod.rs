//! The built-in functions that compute or print. Those of the object model are in `objects`.

mod numeric;
mod printing;
mod reductions;

pub(crate) use reductions::fold;

pub(crate) const FUNCTIONS: crate::Natives = |members| {
    for part in [numeric::FUNCTIONS, printing::FUNCTIONS, reductions::FUNCTIONS] {
        part(members);
    }
};

pub(crate) const CLASSES: &[&crate::NativeClass] = &[&crate::types::BYTEARRAY];
