//! Activation functions. Each has one kernel forwards and one backwards.

/// The entries `NAME`, and `NAME_` for the same in place, of a function of a tensor, a destination
/// and these parameters.
macro_rules! activation {
    ($name:literal, $places:expr, $doc:literal,
     $function:ident($($parameter:ident: $type:ty $(= $default:expr)?),*)) => {
        operator!($name, $places, $doc,
            (input: Tensor $(, $parameter: $type $(= $default)?)*; out: Destination) =>
            $function(&input, $($parameter,)* &out))
        .and_in_place()
    };
}

pub(super) mod piecewise;
pub(super) mod smooth;
