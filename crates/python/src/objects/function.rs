//! The attributes of functions, methods, code and cells.

use crate::compile::code::{Code, CodeKind};
use crate::fault::Outcome;
use crate::native::{Arguments, Keywords, Members, Native, NativeClass, NativeKind, Natives, Rest};
use crate::ops::attributes;
use crate::value::collector::Visitor;
use crate::value::{Dict, Function, Method, Payload, Str, Tuple, Value, plain_equal, plain_hash};
use crate::vm::{Frame, Vm};
use crate::{natives, ops, raise};
use std::rc::Rc;

/// What `MakeFunction` does.
pub(crate) fn make(vm: &Vm, code: &Rc<Code>, frame: &mut Frame) -> Outcome {
    let signature = &code.signature;
    let mut function = Function::new(code.clone(), frame.function.globals.clone());
    for (detail, names) in [
        ("__annotations__", &signature.evaluated_annotations),
        ("__kwdefaults__", &signature.keyword_defaults),
    ] {
        if !names.is_empty() {
            let values = frame.values.drain(frame.values.len() - names.len()..);
            function.set_detail(detail, Value::record(names.iter().zip(values)));
        }
    }
    function.defaults.replace(frame.values.split_off(frame.values.len() - signature.defaults));
    function.cells =
        code.captures.iter().map(|&(slot, _)| frame.values[slot as usize].clone()).collect();
    vm.charge_items((function.cells.len() + signature.count()) as u64)?;
    Ok(Value::Function(Rc::new(function)))
}

/// Adds an attribute that the program can assign, and that `initial` gives until it does.
fn add_detail(members: &mut Members, name: &'static str, initial: fn(&Function) -> Value) {
    let function = |arguments: &Arguments| match arguments.positional.first() {
        Some(Value::Function(function)) => Ok(function.clone()),
        _ => raise!(TypeError, "this descriptor applies to functions"),
    };
    let get = move |_: &Vm, arguments: Arguments| {
        function(&arguments)
            .map(|function| function.detail(name).unwrap_or_else(|| initial(&function)))
    };
    let set = move |_: &Vm, arguments: Arguments| {
        let value = arguments.positional.get(1).cloned().unwrap_or(Value::None);
        function(&arguments)?.set_detail(name, value);
        Ok(Value::None)
    };
    members.add(Native::closure(name, get).with_kind(NativeKind::Property));
    members.add(Native::closure(name, set).with_kind(NativeKind::Setter));
}

pub(crate) const FUNCTION: Natives = |members| {
    add_detail(members, "__name__", |function| function.code.name.clone().into());
    add_detail(members, "__qualname__", |function| function.qualified_name().into());
    add_detail(members, "__doc__", |function| {
        function.code.doc.clone().map_or(Value::None, Value::from)
    });
    add_detail(members, "__module__", |function| {
        function.globals.get("__name__").unwrap_or(Value::None)
    });
    add_detail(members, "__kwdefaults__", |_| Value::None);
    add_detail(members, "__annotations__", |function| {
        let texts = function.code.signature.text_annotations.iter();
        let annotations = Value::record(texts.map(|(name, text)| (name, text.clone().into())));
        function.set_detail("__annotations__", annotations.clone());
        annotations
    });
    CALLABLE(members);
    FUNCTION_MEMBERS(members);
};

natives!(
    const CALLABLE: Natives;

    async fn __call__(vm: &Vm, this: Value, rest: Rest, named: Keywords) -> Outcome {
        ops::call(vm, this, Arguments::new(rest, named)).await
    }
);

natives!(
    const FUNCTION_MEMBERS: Natives;

    fn __new__(_: &Vm, _rest: Rest, _named: Keywords) -> Outcome {
        Err(crate::Fault::not_modelled("Making a function from its code", "Use `def` or `exec`."))
    }

    fn __get__(_: &Vm, this: Value, instance: Option<Value>, _owner: Option<&Value>) -> Outcome {
        Ok(instance.into_iter().fold(this, Value::method))
    }

    fn __repr__(_: &Vm, this: &Rc<Function>) -> Outcome<String> {
        let address = super::address_text(&Value::Function(this.clone()));
        Ok(format!("<function {} at {address}>", this.qualified_name()))
    }

    #[property]
    fn __defaults__(_: &Vm, this: &Rc<Function>) -> Outcome<Option<Value>> {
        Ok(Some(this.defaults.borrow().clone()).filter(|it| !it.is_empty()).map(Value::tuple))
    }

    #[setter]
    fn __defaults__(_: &Vm, this: &Rc<Function>, defaults: Option<&Rc<Tuple>>) -> Outcome<()> {
        this.defaults.replace(defaults.map_or(Vec::new(), |defaults| defaults.items.clone()));
        Ok(())
    }

    #[property]
    fn __globals__(_: &Vm, this: &Rc<Function>) -> Outcome<Rc<Dict>> {
        Ok(this.globals.clone())
    }

    #[property]
    fn __code__(_: &Vm, this: &Rc<Function>) -> Outcome<CodeObject> {
        Ok(CodeObject(this.code.clone()))
    }

    #[property]
    fn __closure__(vm: &Vm, this: &Rc<Function>) -> Outcome<Option<Value>> {
        let cell = |(_, index): (Str, usize)| cell_object(vm, this.cells[index].clone());
        let cells: Vec<Value> = free_variables(&this.code).into_iter().map(cell).collect();
        Ok((!cells.is_empty()).then(|| Value::tuple(cells)))
    }
);

pub(crate) const METHOD: Natives = |members| {
    CALLABLE(members);
    METHOD_MEMBERS(members);
};

natives!(
    const METHOD_MEMBERS: Natives;

    fn __new__(vm: &Vm, _class: &Value, function: Value, instance: Value) -> Outcome {
        if !ops::is_callable(vm, &function) {
            return raise!(TypeError, "first argument must be callable");
        }
        Ok(Value::method(function, instance))
    }

    #[property]
    fn __func__(_: &Vm, this: &Rc<Method>) -> Outcome {
        Ok(this.function.clone())
    }

    #[property]
    fn __self__(_: &Vm, this: &Rc<Method>) -> Outcome {
        Ok(this.receiver.clone())
    }

    #[property]
    async fn __doc__(vm: &Vm, this: &Rc<Method>) -> Outcome {
        ops::attribute(vm, &this.function, "__doc__").await
    }

    async fn __getattr__(vm: &Vm, this: &Rc<Method>, name: &Str) -> Outcome {
        ops::attribute_named(vm, &this.function, name).await
    }

    fn __eq__(_: &Vm, this: &Value, other: &Value) -> Outcome {
        let is_equal = plain_equal(this, other).filter(|_| matches!(other, Value::Method(_)));
        Ok(is_equal.map_or(Value::NotImplemented, Value::from))
    }

    fn __hash__(_: &Vm, this: &Value) -> Outcome<Option<i64>> {
        Ok(plain_hash(this))
    }

    async fn __repr__(vm: &Vm, this: &Rc<Method>) -> Outcome<String> {
        let Method { function, receiver } = &**this;
        if let Value::Native(native) = function {
            let kind = receiver.type_name();
            let address = super::address_text(receiver);
            return Ok(format!("<built-in method {} of {kind} object at {address}>", native.name));
        }
        let name = ops::optional_attribute(vm, function, "__qualname__").await?;
        let name = name.as_ref().map_or(Ok("?"), Value::str)?;
        Ok(format!("<bound method {name} of {}>", ops::repr(vm, receiver).await?))
    }
);

pub(crate) const NATIVE: Natives = |members| {
    CALLABLE(members);
    NATIVE_MEMBERS(members);
};

natives!(
    const NATIVE_MEMBERS: Natives;

    #[property]
    fn __name__(_: &Vm, this: &Rc<Native>) -> Outcome<Str> {
        Ok(this.name.clone())
    }

    #[property]
    fn __qualname__(_: &Vm, this: &Rc<Native>) -> Outcome<String> {
        Ok(if this.kind == NativeKind::Function { this.name.to_string() } else { this.path() })
    }

    #[property]
    fn __module__(_: &Vm, this: &Rc<Native>) -> Outcome<Option<Str>> {
        Ok((this.kind == NativeKind::Function).then(|| this.owner.clone()))
    }

    #[property]
    fn __doc__(_: &Vm, this: &Rc<Native>) -> Outcome<Option<String>> {
        Ok(Some(this.doc().to_owned()).filter(|doc| !doc.is_empty()))
    }

    async fn __get__(
        vm: &Vm,
        this: Value,
        instance: &Value,
        owner: Option<Rc<crate::Class>>,
    ) -> Outcome<Option<Value>> {
        let owner = owner.unwrap_or_else(|| vm.type_of(instance));
        attributes::bind(vm, this, instance.given(), &owner).finish(vm, instance).await
    }

    fn __repr__(_: &Vm, this: &Rc<Native>) -> Outcome<String> {
        let Native { name, owner, .. } = &**this;
        Ok(match this.kind {
            NativeKind::Method if name.starts_with("__") => {
                format!("<slot wrapper '{name}' of '{owner}' objects>")
            }
            NativeKind::Method => format!("<method '{name}' of '{owner}' objects>"),
            NativeKind::Property => format!("<attribute '{name}' of '{owner}' objects>"),
            _ => format!("<built-in function {name}>"),
        })
    }
);

pub(crate) struct CodeObject(pub Rc<Code>);

static CODE: NativeClass = NativeClass::new("builtins", "code", &[CODE_MEMBERS]).sealed().partial();

impl Payload for CodeObject {
    fn class() -> &'static NativeClass {
        &CODE
    }
}

/// In order of name, each with its place among the function's cells.
fn free_variables(code: &Code) -> Vec<(Str, usize)> {
    let names = code.captures.iter().map(|&(_, own)| code.locals[own as usize].clone());
    let mut variables: Vec<(Str, usize)> = names.zip(0..).collect();
    variables.sort_by(|a, b| a.0.as_str().cmp(&b.0));
    variables
}

natives!(
    const CODE_MEMBERS: Natives;

    #[property]
    fn co_name(_: &Vm, this: &CodeObject) -> Outcome<Str> {
        Ok(this.0.name.clone())
    }

    #[property]
    fn co_qualname(_: &Vm, this: &CodeObject) -> Outcome<Str> {
        Ok(this.0.qualified_name.clone())
    }

    #[property]
    fn co_filename(_: &Vm, this: &CodeObject) -> Outcome<String> {
        Ok(this.0.file.name.clone())
    }

    #[property]
    fn co_firstlineno(_: &Vm, this: &CodeObject) -> Outcome<u32> {
        Ok(this.0.first_line)
    }

    #[property]
    fn co_argcount(_: &Vm, this: &CodeObject) -> Outcome<usize> {
        Ok(this.0.signature.positional)
    }

    #[property]
    fn co_posonlyargcount(_: &Vm, this: &CodeObject) -> Outcome<usize> {
        Ok(this.0.signature.positional_only)
    }

    #[property]
    fn co_kwonlyargcount(_: &Vm, this: &CodeObject) -> Outcome<usize> {
        Ok(this.0.signature.keyword_only)
    }

    #[property]
    fn co_varnames(_: &Vm, this: &CodeObject) -> Outcome {
        let code = &this.0;
        let is_plain = |(slot, name): &(u32, &Str)| {
            !name.is_empty()
                && !code.released_last.contains(slot)
                && code.captures.iter().all(|(_, own)| own != slot)
        };
        let names = (0..).zip(&code.locals).filter(is_plain);
        Ok(Value::tuple(names.map(|(_, name)| name.clone().into()).collect()))
    }

    #[property]
    fn co_freevars(_: &Vm, this: &CodeObject) -> Outcome {
        Ok(Value::tuple(free_variables(&this.0).into_iter().map(|(name, _)| name.into()).collect()))
    }

    #[property]
    fn co_flags(_: &Vm, this: &CodeObject) -> Outcome<u32> {
        let code = &this.0;
        let flags = [
            (0x03, code.kind.is_function()),
            (0x04, code.signature.gathers_positional),
            (0x08, code.signature.gathers_keywords),
            (0x10, code.qualified_name.contains("<locals>")),
            (0x20, code.kind == CodeKind::Generator),
        ];
        Ok(flags.into_iter().filter_map(|(bits, is_set)| is_set.then_some(bits)).sum())
    }

    fn __eq__(_: &Vm, this: &CodeObject, other: &Value) -> Outcome<bool> {
        Ok(other.payload().is_some_and(|CodeObject(other)| Rc::ptr_eq(&this.0, other)))
    }

    fn __hash__(_: &Vm, this: &CodeObject) -> Outcome<i64> {
        Ok(this.0.name.hash_code())
    }
);

/// A shared variable as an object.
pub(crate) struct CellObject(Value);

static CELL: NativeClass = NativeClass::new("builtins", "cell", &[CELL_MEMBERS]).sealed();

pub(crate) fn cell_object(vm: &Vm, cell: Value) -> Value {
    vm.object(CellObject(cell))
}

impl CellObject {
    pub fn set(&self, value: Value) {
        if let Value::Cell(cell) = &self.0 {
            cell.0.replace(value);
        }
    }
}

impl Payload for CellObject {
    fn class() -> &'static NativeClass {
        &CELL
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&self.0);
    }
}

natives!(
    const CELL_MEMBERS: Natives;

    #[property]
    fn cell_contents(_: &Vm, this: &CellObject) -> Outcome {
        match &this.0 {
            Value::Cell(cell) if !cell.0.borrow().is_unbound() => Ok(cell.0.borrow().clone()),
            _ => raise!(ValueError, "Cell is empty"),
        }
    }

    #[setter]
    fn cell_contents(_: &Vm, this: &CellObject, value: Value) -> Outcome<()> {
        this.set(value);
        Ok(())
    }
);
