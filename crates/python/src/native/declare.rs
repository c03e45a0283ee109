//! The macro that turns Rust functions into Python ones.

/// Declares a [`Natives`](crate::Natives) constant from functions. The crate's front page has an
/// example. Call it with round brackets, and `rustfmt` formats what is inside.
///
/// Each function, `async` or not, takes `&Vm` and then any [`FromArgument`](crate::FromArgument)
/// types, and gives an [`Outcome`](crate::Outcome) of any [`IntoValue`](crate::IntoValue) type.
/// Python sees its name, its doc comment and its parameters' names, less any leading `_` or `r#`,
/// with `this` as `self`. Rust code cannot call it.
///
/// | On a function | Meaning |
/// |---|---|
/// | `#[property]`, `#[setter]`, `#[class_method]`, `#[static_method]` | Its `NativeKind` |
/// | `#[name("is")]`, `#[alias("a", "b")]` | Another name in place of its own, or beside it |
/// | `#[signature("*size, dtype=None")]` | What to show, where the parameters do not say it well |
/// | `#[unknown(Float)]` | See [`Native::with_unknown`](crate::Native::with_unknown) |
/// | `#[shortcut(function)]` | See [`Native::with_shortcut`](crate::Native::with_shortcut) |
///
/// | On a parameter | Meaning |
/// |---|---|
/// | `#[default(0)]` | Its value when omitted. An `Option` needs none |
/// | `#[keyword]` | It and those after it cannot be given by position |
/// | `#[positional]` | It and those before it cannot be given by name |
#[macro_export]
macro_rules! natives {
    (
        $(#[$outer:meta])* $visibility:vis const $list:ident: Natives;
        $(
            $(#[$($option:tt)*])*
            $($word:ident)+ ($($parameters:tt)*) -> $result:ty $body:block
        )*
    ) => {
        $(#[$outer])*
        $visibility const $list: $crate::Natives = |members| {$({
            let native = $crate::__native!([$($word)+] ($($parameters)*) -> $result $body);
            $(let native = $crate::__native_option!(native, $($option)*);)*
            members.add(native);
        })*};
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __native {
    (
        [fn $name:ident]
        ($vm:tt: $vm_type:ty $(, $(#[$($option:tt)*])* $parameter:ident: $type:ty)* $(,)?)
        -> $result:ty $body:block
    ) => {{
        #[allow(clippy::too_many_arguments)]
        fn __body($vm: $vm_type $(, $parameter: $type)*) -> $result $body
        let parameters = vec![$($crate::__parameter!($parameter: $type $(, [$($option)*])*)),*];
        $crate::Native::typed(stringify!($name), parameters, |vm, slots| {
            let [$($parameter),*] = slots else { unreachable!("binding fills every slot") };
            $(let $parameter = $crate::__argument!(vm, $parameter $(, [$($option)*])*);)*
            $crate::IntoValue::into_value(__body(vm $(, $parameter)*)?, vm)
        })
    }};
    (
        [async fn $name:ident]
        ($vm:tt: $vm_type:ty $(, $(#[$($option:tt)*])* $parameter:ident: $type:ty)* $(,)?)
        -> $result:ty $body:block
    ) => {{
        #[allow(clippy::too_many_arguments)]
        async fn __body($vm: $vm_type $(, $parameter: $type)*) -> $result $body
        let parameters = vec![$($crate::__parameter!($parameter: $type $(, [$($option)*])*)),*];
        $crate::Native::typed_async(stringify!($name), parameters, |vm, slots| {
            Box::pin(async move {
                let [$($parameter),*] = slots else { unreachable!("binding fills every slot") };
                $(let $parameter = $crate::__argument!(vm, $parameter $(, [$($option)*])*);)*
                $crate::IntoValue::into_value(__body(vm $(, $parameter)*).await?, vm)
            })
        })
    }};
}

#[doc(hidden)]
#[macro_export]
macro_rules! __native_option {
    ($native:ident, doc = $line:expr) => {
        $native.with_doc($line)
    };
    ($native:ident, property) => {
        $native.with_kind($crate::NativeKind::Property)
    };
    ($native:ident, setter) => {
        $native.with_kind($crate::NativeKind::Setter)
    };
    ($native:ident, class_method) => {
        $native.with_kind($crate::NativeKind::ClassMethod)
    };
    ($native:ident, static_method) => {
        $native.with_kind($crate::NativeKind::StaticMethod)
    };
    ($native:ident, name($name:expr)) => {
        $native.with_name($name)
    };
    ($native:ident, alias($($alias:expr),+ $(,)?)) => {
        $native$(.with_alias($alias))+
    };
    ($native:ident, signature($text:expr)) => {
        $native.with_signature($text)
    };
    ($native:ident, unknown($kind:ident)) => {
        $native.with_unknown($crate::Unknown::$kind)
    };
    ($native:ident, shortcut($function:expr)) => {
        $native.with_shortcut($function)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __parameter {
    ($name:ident: $type:ty) => {
        $crate::Parameter::of::<$type>(stringify!($name))
    };
    ($name:ident: $type:ty, [default($value:expr)] $(, $rest:tt)*) => {
        $crate::__parameter!($name: $type $(, $rest)*).default(stringify!($value))
    };
    ($name:ident: $type:ty, [$marker:ident] $(, $rest:tt)*) => {
        $crate::__parameter!($name: $type $(, $rest)*).$marker()
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __argument {
    ($vm:ident, $slot:ident) => {
        $crate::FromArgument::from_argument($vm, $slot)?
    };
    ($vm:ident, $slot:ident, [default($value:expr)] $(, $rest:tt)*) => {
        if $slot.is_unbound() { $value } else { $crate::__argument!($vm, $slot) }
    };
    ($vm:ident, $slot:ident, [$marker:ident] $(, $rest:tt)*) => {
        $crate::__argument!($vm, $slot $(, $rest)*)
    };
}
