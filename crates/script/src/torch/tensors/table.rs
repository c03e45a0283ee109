//! The table of tensor functions, and matching a call's arguments to an entry's signature.

use super::{elementwise, linalg, making, matmul, reductions, shape, tensor, transfer};
use millpond_python::{
    Arguments, Fault, Members, Native, NativeKind, Outcome, Pending, Value, Vm, raise,
};
use std::ops::Index;
use std::rc::Rc;

type NowFn = fn(&Vm, &Args) -> Outcome;
type WaitingFn = for<'a> fn(&'a Vm, &'a Args) -> Pending<'a>;

#[derive(Clone, Copy)]
enum Run {
    Now(NowFn),
    Waiting(WaitingFn),
}

/// A family of functions with one signature and one implementation.
pub(super) struct Entry {
    /// Groups of `owners: names`, between semicolons. An owner is a module or a type.
    paths: &'static str,
    /// As in Python, but an omitted argument arrives unbound. It is empty for a property.
    signature: &'static str,
    doc: &'static str,
    run: Run,
}

type Text = &'static str;

pub(super) const fn function(paths: Text, signature: Text, doc: Text, run: NowFn) -> Entry {
    Entry { paths, signature, doc, run: Run::Now(run) }
}

pub(super) const fn waiting(paths: Text, signature: Text, doc: Text, run: WaitingFn) -> Entry {
    Entry { paths, signature, doc, run: Run::Waiting(run) }
}

pub(super) const fn property(paths: Text, doc: Text, run: NowFn) -> Entry {
    function(paths, "", doc, run)
}

const TABLES: [&[Entry]; 8] = [
    making::ENTRIES,
    tensor::ENTRIES,
    shape::ENTRIES,
    elementwise::ENTRIES,
    reductions::ENTRIES,
    matmul::ENTRIES,
    linalg::ENTRIES,
    transfer::ENTRIES,
];

/// Adds the members of one module or type.
pub(crate) fn add(members: &mut Members, owner: Text) {
    for entry in TABLES.into_iter().flatten() {
        let groups = entry.paths.split(';').filter_map(|group| group.split_once(':'));
        for (_, names) in groups.filter(|(own, _)| own.split_whitespace().any(|it| it == owner)) {
            names.split_whitespace().for_each(|name| members.add(native(entry, owner, name)));
        }
    }
}

fn native(entry: &'static Entry, owner: Text, name: Text) -> Native {
    let is_property = entry.signature.is_empty();
    let signature = if is_property { "self" } else { entry.signature };
    let form = Rc::new(Form::parse(owner, name, signature));
    let native = match entry.run {
        Run::Now(run) => {
            Native::closure(name, move |vm, given| run(vm, &Args::bind(&form, given)?))
        }
        Run::Waiting(run) => Native::async_closure(name, move |vm, given| {
            let args = Args::bind(&form, given);
            Box::pin(async move { run(vm, &args?).await })
        }),
    };
    let kind = if is_property { NativeKind::Property } else { NativeKind::Function };
    native.with_kind(kind).with_doc(entry.doc).with_signature(signature)
}

#[derive(Default)]
struct Form {
    owner: Text,
    name: Text,
    signature: Text,
    /// Each name, and whether it is required.
    named: Vec<(Text, bool)>,
    positional: usize,
    gathers_positional: bool,
}

impl Form {
    fn parse(owner: Text, name: Text, signature: Text) -> Self {
        let mut form = Self { owner, name, signature, ..Self::default() };
        let mut is_after_star = false;
        for parameter in signature.split(", ") {
            if let Some(rest) = parameter.strip_prefix('*') {
                is_after_star = true;
                form.gathers_positional = !rest.is_empty();
            } else {
                let optional = parameter.split_once('=');
                form.named.push(optional.map_or((parameter, true), |(name, _)| (name, false)));
                form.positional += usize::from(!is_after_star);
            }
        }
        form
    }
}

/// Indexed by position or by name. What was omitted, or is not in the signature, is unbound.
pub(super) struct Args {
    form: Rc<Form>,
    named: Vec<Value>,
    pub rest: Arguments,
    unbound: Value,
}

impl Args {
    fn bind(form: &Rc<Form>, Arguments { mut positional, keywords }: Arguments) -> Outcome<Self> {
        let Form { owner, name, signature, .. } = **form;
        if positional.len() > form.positional && !form.gathers_positional {
            return raise!(TypeError, "{name}({signature}) got too many positional arguments");
        }
        let mut named: Vec<Value> =
            positional.drain(..form.positional.min(positional.len())).collect();
        named.resize(form.named.len(), Value::Unbound);
        for (keyword, value) in keywords {
            match form.named.iter().position(|&(own, _)| own == &*keyword) {
                Some(slot) if named[slot].is_unbound() => named[slot] = value,
                Some(_) => {
                    return raise!(
                        TypeError,
                        "{name}() got multiple values for argument '{keyword}'"
                    );
                }
                None => {
                    let what = format!("The argument `{keyword}` of `{owner}.{name}`");
                    return Err(Fault::not_modelled(
                        &what,
                        &format!("It takes `{name}({signature})`."),
                    ));
                }
            }
        }
        let mut slots = form.named.iter().zip(&named);
        if let Some(((missing, _), _)) = slots.find(|(own, value)| own.1 && value.is_unbound()) {
            return raise!(TypeError, "{name}({signature}) is missing the argument '{missing}'");
        }
        Ok(Self { form: form.clone(), named, rest: positional.into(), unbound: Value::Unbound })
    }

    /// Which of the entry's names was called.
    pub fn name(&self) -> Text {
        self.form.name
    }

    pub fn owner(&self) -> Text {
        self.form.owner
    }
}

impl Index<usize> for Args {
    type Output = Value;

    fn index(&self, position: usize) -> &Value {
        self.named.get(position).unwrap_or(&self.unbound)
    }
}

impl Index<&str> for Args {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        &self[self.form.named.iter().position(|&(own, _)| own == name).unwrap_or(usize::MAX)]
    }
}
