//! Python's built-in functions, other than those about numbers.

use super::{Args, Entry, function, waiting};
use crate::compile::code::{Binary, Comparison};
use crate::fault::{Fault, Outcome, raise};
use crate::value::{Iterator, IteratorKind, Range, Tuple, Value, Wrapper};
use crate::vm::Vm;
use std::rc::Rc;

pub(super) const ENTRIES: &[Entry] = &[
    waiting("builtins: print", "*values, sep=' ', end='\\n', flush=False", "", |vm, a| {
        Box::pin(print(vm, a))
    }),
    waiting("builtins: len", "obj", "", |vm, a| Box::pin(length(vm, &a[0]))),
    waiting("builtins: repr", "obj", "", |vm, a| {
        Box::pin(async { Ok(vm.repr(&a[0]).await?.into()) })
    }),
    waiting("builtins: str", "object=''", "", |vm, a| {
        Box::pin(async {
            Ok(if a[0].is_unbound() { "".into() } else { vm.str(&a[0]).await?.into() })
        })
    })
    .constructor(),
    waiting("builtins: format", "value, format_spec=''", "", |vm, a| {
        Box::pin(async {
            Ok(vm.format(&a[0], a[1].given().map_or(Ok(""), Value::str)?).await?.into())
        })
    }),
    waiting("builtins: bool", "x=False", "", |vm, a| {
        Box::pin(async { Ok(vm.truth(&a[0]).await?.into()) })
    })
    .constructor(),
    waiting("builtins: range", "start, stop=None, step=1", "", |vm, a| Box::pin(range(vm, a)))
        .constructor(),
    function("builtins: slice", "start, stop=None, step=None", "", |_, a| {
        let part = |index: usize| a[index].given().cloned().unwrap_or(Value::None);
        Ok(Value::Slice(Tuple::new(
            if a[1].is_unbound() { [3, 0, 3] } else { [0, 1, 2] }.map(part).into(),
            None,
        )))
    })
    .constructor(),
    waiting("builtins: iter", "iterable", "", |vm, a| Box::pin(vm.iterate(&a[0]))),
    waiting(
        "builtins: next; generator iterator: __next__",
        "iterator, default=None",
        "",
        |vm, a| {
            Box::pin(async {
                match vm.send_or_stop(&a[0], Value::None).await {
                    Err(fault) if fault.is_a("StopIteration") && !a[1].is_unbound() => {
                        Ok(a[1].clone())
                    }
                    other => other,
                }
            })
        },
    ),
    waiting("generator: send", "self, value", "", |vm, a| {
        Box::pin(vm.send_or_stop(&a[0], a[1].clone()))
    }),
    waiting("generator: close", "self", "", |vm, a| {
        Box::pin(async {
            if let Value::Generator(it) = &a[0] {
                vm.close_generator(it).await.map(Value::from)
            } else {
                a.wrong_object()
            }
        })
    }),
    waiting("builtins: enumerate", "iterable, start=0", "", |vm, a| {
        Box::pin(async {
            Ok(Iterator::value(
                IteratorKind::Enumerate,
                vec![vm.iterate(&a[0]).await?],
                a[1].int_or(0)?,
            ))
        })
    }),
    waiting("builtins: zip", "*iterables, strict=False", "", |vm, a| {
        Box::pin(lazily(vm, a, IteratorKind::Zip { strict: a["strict"].flag() }))
    }),
    waiting("builtins: map", "function, *iterables", "", |vm, a| {
        Box::pin(lazily(vm, a, IteratorKind::Map))
    }),
    waiting("builtins: filter", "function, iterable", "", |vm, a| {
        Box::pin(async {
            Ok(Iterator::value(
                IteratorKind::Filter,
                vec![a[0].clone(), vm.iterate(&a[1]).await?],
                0,
            ))
        })
    }),
    waiting("builtins: reversed", "sequence", "", |vm, a| Box::pin(reversed(vm, &a[0]))),
    waiting("builtins: sorted", "iterable, *, key=None, reverse=False", "", |vm, a| {
        Box::pin(async {
            Ok(Value::list(
                vm.sorted(vm.collect(&a[0]).await?, a["key"].given(), a["reverse"].flag()).await?,
            ))
        })
    }),
    waiting("builtins: sum", "iterable, start=0", "", |vm, a| Box::pin(sum(vm, a))),
    waiting("builtins: min max", "first, *others, key=None, default=None", "", |vm, a| {
        Box::pin(extreme(vm, a))
    }),
    waiting("builtins: any all", "iterable", "", |vm, a| Box::pin(any_or_all(vm, a))),
    function("builtins: isinstance", "obj, classes", "", |vm, a| {
        is_subclass(vm, &vm.type_of(&a[0]), &a[1]).map(Value::from)
    }),
    function("builtins: issubclass", "cls, classes", "", |vm, a| {
        is_subclass(vm, &a[0], &a[1]).map(Value::from)
    }),
    function("builtins: type", "obj", "", |vm, a| Ok(vm.type_of(&a[0]))).constructor(),
    function("builtins: callable", "obj", "", |_, a| {
        let has_call =
            matches!(&a[0], Value::Instance(instance) if instance.class.find("__call__").is_some());
        Ok((has_call
            || matches!(
                a[0],
                Value::Function(_)
                    | Value::Native(_)
                    | Value::Class(_)
                    | Value::Wrapped(Wrapper::Method, _)
            ))
        .into())
    }),
    waiting("builtins: getattr hasattr", "obj, name, default=None", "", |vm, a| {
        Box::pin(async {
            match (vm.attribute(&a[0], a[1].str()?).await, a.name() == "hasattr") {
                (Ok(_), true) => Ok(true.into()),
                (Err(fault), true) if fault.is_a("AttributeError") => Ok(false.into()),
                (Err(fault), false) if fault.is_a("AttributeError") && !a[2].is_unbound() => {
                    Ok(a[2].clone())
                }
                (other, _) => other,
            }
        })
    }),
    waiting("builtins: setattr", "obj, name, value", "", |vm, a| {
        Box::pin(async {
            vm.set_attribute(&a[0], a[1].str()?, a[2].clone()).await.map(Value::from)
        })
    }),
    function("builtins: super", "cls, obj", "", |_, a| {
        Ok(Value::wrapped(Wrapper::Super, vec![a[0].clone(), a[1].clone()]))
    }),
    function("builtins: property", "fget", "", |_, a| {
        Ok(Value::wrapped(Wrapper::Property, vec![a[0].clone()]))
    }),
    function("property: setter", "self, fset", "", |_, a| match &a[0] {
        Value::Wrapped(kind, parts) => {
            Ok(Value::wrapped(*kind, vec![parts.items[0].clone(), a[1].clone()]))
        }
        _ => a.wrong_object(),
    }),
    function("builtins: staticmethod", "function", "", |_, a| {
        Ok(Value::wrapped(Wrapper::StaticMethod, vec![a[0].clone()]))
    }),
    function("builtins: classmethod", "function", "", |_, a| {
        Ok(Value::wrapped(Wrapper::ClassMethod, vec![a[0].clone()]))
    }),
    function("object: __init__", "self", "", |_, _| Ok(Value::None)),
    function("BaseException: __init__", "self, *args", "", |_, a| match &a[0] {
        Value::Instance(exception) => {
            exception.set("args", Value::tuple(a.rest.positional.clone()));
            Ok(Value::None)
        }
        _ => a.wrong_object(),
    }),
];

const MAX_OUTPUT_BYTES: usize = 8 << 20;

async fn print(vm: &Vm, a: &Args) -> Outcome {
    let mut texts = Vec::new();
    for value in &a.rest.positional {
        texts.push(vm.str(value).await?);
    }
    let line = join(vm, &texts, a["sep"].given().map_or(Ok(" "), Value::str)?)?
        + a["end"].given().map_or(Ok("\n"), Value::str)?;
    let mut machine = vm.machine();
    if machine.recorder().output_length() + line.len() > MAX_OUTPUT_BYTES {
        return Err(Fault::limit("the program's output passes the limit of 8 MiB"));
    }
    machine.recorder().printed(&line);
    Ok(Value::None)
}

pub(super) fn join<T: std::borrow::Borrow<str>>(
    vm: &Vm,
    texts: &[T],
    separator: &str,
) -> Outcome<String> {
    vm.charge_text(
        texts
            .iter()
            .fold(0, |length, text| length.saturating_add(text.borrow().len() + separator.len())),
    )?;
    Ok(texts.join(separator))
}

async fn length(vm: &Vm, value: &Value) -> Outcome {
    vm.charge(if let Value::Str(text) = value { text.len() as u64 / 128 } else { 0 })?;
    match (value.plain_length(), value) {
        (Some(length), _) => Ok(length.into()),
        (_, Value::Tensor(tensor)) => tensor
            .view
            .shape
            .first()
            .map_or_else(|| raise!(TypeError, "len() of a 0-d tensor"), |&rows| Ok(rows.into())),
        _ => match vm.call_special(value, "__len__", []).await? {
            Some(length) => Ok(length.int()?.into()),
            None => raise!(TypeError, "object of type '{}' has no len()", value.type_name()),
        },
    }
}

async fn range(vm: &Vm, a: &Args) -> Outcome {
    vm.spend(crate::vm::cost::ITEM);
    let a = [vm.as_index(&a[0]).await?, vm.as_index(&a[1]).await?, vm.as_index(&a[2]).await?];
    let (start, stop) =
        if a[1].is_unbound() { (0, a[0].int()?) } else { (a[0].int()?, a[1].int()?) };
    match a[2].int_or(1)? {
        0 => raise!(ValueError, "range() arg 3 must not be zero"),
        step => Ok(Value::Range(Rc::new(Range { start, stop, step }))),
    }
}

async fn lazily(vm: &Vm, a: &Args, kind: IteratorKind) -> Outcome {
    let mut sources = Vec::from_iter((kind == IteratorKind::Map).then(|| a[0].clone()));
    for iterable in &a.rest.positional {
        sources.push(vm.iterate(iterable).await?);
    }
    Ok(Iterator::value(kind, sources, 0))
}

async fn reversed(vm: &Vm, sequence: &Value) -> Outcome {
    let source = match sequence {
        Value::Dict(_) | Value::DictView(..) | Value::Str(_) => {
            Value::tuple(vm.collect(sequence).await?)
        }
        Value::List(_)
        | Value::Tuple(_)
        | Value::Range(_)
        | Value::Tensor(_)
        | Value::Instance(_) => sequence.clone(),
        _ => return raise!(TypeError, "'{}' object is not reversible", sequence.type_name()),
    };
    let last = length(vm, &source).await?.int()? - 1;
    Ok(Iterator::value(IteratorKind::Indexed { step: -1 }, vec![source], last))
}

async fn sum(vm: &Vm, a: &Args) -> Outcome {
    let (iterator, mut total) =
        (vm.iterate(&a[0]).await?, a[1].given().cloned().unwrap_or(Value::Int(0)));
    // From Python 3.12, a sum of floats makes up for what rounding has dropped.
    let mut dropped = 0.0;
    while let Some(item) = vm.next(&iterator).await? {
        if let (&Value::Float(sum), &Value::Float(term)) = (&total, &item) {
            let (large, small) = if sum.abs() >= term.abs() { (sum, term) } else { (term, sum) };
            dropped += (large - (sum + term)) + small;
        }
        total = vm.binary(Binary::Add, &total, &item, false).await?;
        drop(item);
        vm.bury().await?;
    }
    Ok(match total {
        Value::Float(sum) if dropped != 0.0 && f64::is_finite(dropped) => {
            Value::Float(sum + dropped)
        }
        other => other,
    })
}

async fn extreme(vm: &Vm, a: &Args) -> Outcome {
    let others = &a.rest.positional;
    let candidates = if others.is_empty() {
        a[0].clone()
    } else {
        Value::tuple([std::slice::from_ref(&a[0]), others].concat())
    };
    let (iterator, beats) = (
        vm.iterate(&candidates).await?,
        if a.name() == "max" { Comparison::Gt } else { Comparison::Lt },
    );
    let mut best: Option<(Value, Value)> = None;
    while let Some(item) = vm.next(&iterator).await? {
        let key = if let Some(key) = a["key"].given() {
            vm.call(key.clone(), [item.clone()]).await?
        } else {
            item.clone()
        };
        match &best {
            Some((_, best_key)) if !vm.holds(beats, &key, best_key).await? => {}
            _ => best = Some((item, key)),
        }
    }
    let found = best.map_or_else(|| a["default"].clone(), |(item, _)| item);
    if found.is_unbound() {
        raise!(ValueError, "{}() iterable argument is empty", a.name())
    } else {
        Ok(found)
    }
}

async fn any_or_all(vm: &Vm, a: &Args) -> Outcome {
    let (iterator, decisive) = (vm.iterate(&a[0]).await?, a.name() == "any");
    while let Some(item) = vm.next(&iterator).await? {
        if vm.truth(&item).await? == decisive {
            return Ok(decisive.into());
        }
    }
    Ok((!decisive).into())
}

fn is_subclass(vm: &Vm, class: &Value, of: &Value) -> Outcome<bool> {
    let _nested = vm.nest()?;
    vm.charge(1)?;
    Ok(match (class, of) {
        (_, Value::Tuple(options)) => options
            .items
            .iter()
            .try_fold(false, |found, of| Ok(found || is_subclass(vm, class, of)?))?,
        (Value::Class(class), Value::Class(of)) if class.derives_from(of) => true,
        (_, Value::Class(of)) => of.is_builtin && &*of.name == "object",
        (Value::Native(class), Value::Native(of)) if of.is_type() => {
            class.name == of.name
                || matches!((class.name, of.name), ("bool", "int") | ("Size", "tuple"))
        }
        (_, Value::Native(of)) if of.is_type() => false,
        _ => return raise!(TypeError, "isinstance() arg 2 must be a type or a tuple of types"),
    })
}
