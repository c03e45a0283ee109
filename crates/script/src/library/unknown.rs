//! What to say about a name that the library lacks: valid Python is refused, and a mistake raises as in Python.

use super::{MODULES, NATIVES, Native};
use crate::fault::Fault;
use crate::value::Value;

/// Real names that are not modelled, by owner.
const REAL_NAMES: [(&str, &str); 8] = [
    (
        "builtins",
        "aiter anext ascii breakpoint bytearray bytes compile delattr dir eval exec exit frozenset globals hash help id input \
         locals memoryview open quit vars __file__ __import__ Warning UserWarning DeprecationWarning RuntimeWarning \
         FileNotFoundError IOError EOFError SyntaxError",
    ),
    (
        "str",
        "casefold encode expandtabs format_map isascii isdecimal isidentifier isnumeric isprintable istitle maketrans rindex swapcase translate",
    ),
    ("int", "as_integer_ratio denominator from_bytes numerator to_bytes"),
    ("float", "as_integer_ratio fromhex hex"),
    ("set", "difference_update intersection_update symmetric_difference_update"),
    ("generator", "throw"),
    ("slice", "indices"),
    ("range", "count"),
];

/// What to use in place of something that is not modelled, by the start of its path.
const ADVICE: [(&str, &str); 10] = [
    ("id", "Compare objects with `is`, and memory with `data_ptr()`."),
    ("torch.nn", "Write a layer with tensors: `(x @ weight + bias).relu()`."),
    ("torch.optim", "Update the weights with `weight.sub_(gradient, alpha=rate)`."),
    ("torch.autograd", "Write the backward pass with tensors."),
    ("Tensor.backward", "There is no autograd: write the backward pass with tensors."),
    ("Tensor.grad", "There is no autograd: write the backward pass with tensors."),
    ("torch.fft", "For a kernel that takes time, use a product `a @ b` or `torch.cuda._sleep`."),
    ("Tensor.numpy", "Use `tolist()`."),
    ("numpy", "Use CPU tensors from `torch`."),
    ("random", "Use `torch.rand` or `torch.randint`, with `item()` or `tolist()`."),
];

fn is_real(owner: &str, name: &str) -> bool {
    REAL_NAMES
        .iter()
        .any(|(other, names)| *other == owner && names.split_whitespace().any(|real| real == name))
}

fn advice(path: &str) -> Option<String> {
    let applies = |start: &str| {
        path.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    ADVICE.into_iter().find(|(start, _)| applies(start)).map(|(_, advice)| advice.to_owned())
}

fn nearest(owner: &str, name: &str) -> Option<&'static Native> {
    let likeness =
        |native: &Native| strsim::jaro_winkler(native.name, &name[..name.floor_char_boundary(60)]);
    let listed = NATIVES.iter().filter(|native| {
        native.owner == owner
            && !native.name.starts_with("__")
            && native.name.len().abs_diff(name.len()) <= 2
    });
    listed
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .filter(|native| likeness(native) > 0.91)
}

pub(crate) fn not_listed(owner: &str, name: &str) -> Fault {
    let path = if owner == "builtins" { name.to_owned() } else { format!("{owner}.{name}") };
    let by_spelling = || {
        nearest(owner, name).map(|native| format!("The nearest name that is: `{}`.", native.path()))
    };
    let instead = advice(&path)
        .or_else(by_spelling)
        .unwrap_or_else(|| "docs/library.md lists what is.".to_owned());
    Fault::not_modelled(&format!("`{path}`"), &instead)
}

pub(super) fn unknown_module(path: &str) -> Fault {
    let roots: Vec<&str> = MODULES
        .into_iter()
        .filter(|module| !module.contains('.') && *module != "builtins")
        .collect();
    Fault::not_modelled(
        &format!("The module `{path}`"),
        &advice(path).unwrap_or_else(|| format!("These are: {}.", roots.join(", "))),
    )
}

pub(crate) fn unknown_name(name: &str) -> Fault {
    if is_real("builtins", name) {
        return not_listed("builtins", name);
    }
    let hint = if MODULES.contains(&name) {
        format!(". Did you forget to import '{name}'?")
    } else {
        String::new()
    };
    Fault::builtin("NameError", format!("name '{name}' is not defined{hint}"))
}

pub(crate) fn unknown_attribute(object: &Value, name: &str) -> Fault {
    let is_special = name.starts_with("__") && name.ends_with("__");
    match object {
        Value::Tensor(_) | Value::Handle(_) | Value::DType(_) => not_listed(object.kind(), name),
        Value::Native(native) if native.is_type() => not_listed(native.name, name),
        _ if is_real(object.kind(), name)
            || (is_special && !matches!(object, Value::Instance(_) | Value::Class(_)))
            || name == "__dict__" =>
        {
            not_listed(object.kind(), name)
        }
        Value::Class(class) => Fault::builtin(
            "AttributeError",
            format!("type object '{}' has no attribute '{name}'", class.name),
        ),
        _ => Fault::builtin(
            "AttributeError",
            format!("'{}' object has no attribute '{name}'", object.type_name()),
        ),
    }
}
