//! The special methods that the built-in types share. The interpreter goes straight to `ops` for a
//! built-in value; these serve subclasses, `super()` and programs that name a method.

use crate::compile::code::{Binary, Comparison, Unary};
use crate::fault::Outcome;
use crate::native::{Arguments, Members, Native, Natives};
use crate::value::Value;
use crate::vm::Vm;
use crate::{exception, natives, ops, raise};

/// The arguments of a method that takes just so many, by position.
pub(super) fn exactly<const N: usize>(arguments: Arguments) -> Outcome<[Value; N]> {
    if !arguments.keywords.is_empty() {
        return raise!(TypeError, "this special method takes no keyword arguments");
    }
    arguments.positional.try_into().map_err(|given: Vec<Value>| {
        let plural = if N == 2 { "" } else { "s" };
        exception!(TypeError, "expected {} argument{plural}, got {}", N - 1, given.len().max(1) - 1)
    })
}

/// Which of an operator's three methods.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Plain,
    Reflected,
    InPlace,
}

fn add_operators(members: &mut Members, operators: &[Binary], forms: &[Form]) {
    for (&op, &form) in operators.iter().flat_map(|op| forms.iter().map(move |form| (op, form))) {
        let name = format!("__{}{}__", ["", "r", "i"][form as usize], op.stem());
        members.add(Native::async_closure(&name, move |vm, arguments| {
            Box::pin(async move {
                let mut operands = exactly::<2>(arguments)?;
                if form == Form::Reflected {
                    operands.reverse();
                }
                let [left, right] = &operands;
                let result =
                    ops::builtin_binary(vm, op, left, right, form == Form::InPlace).await?;
                Ok(result.unwrap_or(Value::NotImplemented))
            })
        }));
    }
}

fn add_unary(members: &mut Members, op: Unary) {
    members.add(Native::closure(op.method(), move |_, arguments| {
        let [operand] = exactly(arguments)?;
        Ok(ops::builtin_unary(op, operand.base()).unwrap_or(Value::NotImplemented))
    }));
}

const BOTH_WAYS: &[Form] = &[Form::Plain, Form::Reflected];
const SET_OPERATIONS: &[Binary] = &[Binary::Or, Binary::And, Binary::Sub, Binary::Xor];

pub(crate) const ARITHMETIC: Natives = |members| {
    use Binary::*;
    add_operators(members, &[Add, Sub, Mul, Div, Pow], BOTH_WAYS);
    add_unary(members, Unary::Negate);
    add_unary(members, Unary::Plus);
};

pub(crate) const REAL: Natives =
    |members| add_operators(members, &[Binary::Mod, Binary::FloorDiv], BOTH_WAYS);

pub(crate) const BITWISE: Natives = |members| {
    use Binary::*;
    add_operators(members, &[And, Or, Xor, LShift, RShift], BOTH_WAYS);
    add_unary(members, Unary::Invert);
};

pub(crate) const SEQUENCE_OPERATORS: Natives = |members| {
    add_operators(members, &[Binary::Add], &[Form::Plain]);
    add_operators(members, &[Binary::Mul], BOTH_WAYS);
};

pub(crate) const TEMPLATE: Natives =
    |members| add_operators(members, &[Binary::Mod], &[Form::Plain]);

pub(crate) const LIST_OPERATORS: Natives =
    |members| add_operators(members, &[Binary::Add, Binary::Mul], &[Form::InPlace]);

pub(crate) const DICT_OPERATORS: Natives =
    |members| add_operators(members, &[Binary::Or], &[Form::Plain, Form::Reflected, Form::InPlace]);

pub(crate) const SET_OPERATORS: Natives =
    |members| add_operators(members, SET_OPERATIONS, BOTH_WAYS);

pub(crate) const SET_IN_PLACE: Natives =
    |members| add_operators(members, SET_OPERATIONS, &[Form::InPlace]);

pub(crate) const COMPARABLE: Natives = |members| {
    for test in Comparison::ALL {
        members.add(Native::async_closure(test.method(), move |vm, arguments| {
            Box::pin(async move {
                let [left, right] = exactly(arguments)?;
                Ok(ops::builtin_compare(vm, test, &left, &right)
                    .await?
                    .unwrap_or(Value::NotImplemented))
            })
        }));
    }
};

pub(crate) const UNHASHABLE: Natives = |members| members.constant("__hash__", Value::None);

pub(crate) const MUTABLE: Natives = |members| {
    UNHASHABLE(members);
    ASSIGNABLE(members);
};

/// The built-in value inside the object that a method was called on.
fn builtin(this: &Value) -> Outcome<&Value> {
    match this.base() {
        Value::Object(_) | Value::Class(_) => {
            raise!(TypeError, "this descriptor doesn't apply to a '{}' object", this.type_name())
        }
        base => Ok(base),
    }
}

natives!(
    pub(crate) const PRINTABLE: Natives;

    async fn __repr__(vm: &Vm, this: &Value) -> Outcome<String> {
        builtin(this)?;
        ops::builtin_repr(vm, this).await
    }

    async fn __format__(vm: &Vm, this: &Value, spec: &str) -> Outcome<String> {
        ops::builtin_format(vm, this, spec).await
    }
);

natives!(
    pub(crate) const HASHABLE: Natives;

    async fn __hash__(vm: &Vm, this: &Value) -> Outcome<i64> {
        ops::hash(vm, builtin(this)?).await
    }
);

natives!(
    pub(crate) const TRUTH: Natives;

    async fn __bool__(vm: &Vm, this: &Value) -> Outcome<bool> {
        ops::truth(vm, builtin(this)?).await
    }
);

natives!(
    pub(crate) const CONTAINER: Natives;

    fn __len__(_: &Vm, this: &Value) -> Outcome<Option<u64>> {
        Ok(builtin(this)?.plain_length())
    }

    fn __iter__(vm: &Vm, this: &Value) -> Outcome<Option<Value>> {
        Ok(ops::plain_iterator(vm, builtin(this)?))
    }

    async fn __contains__(vm: &Vm, this: &Value, item: &Value) -> Outcome<bool> {
        ops::builtin_contains(vm, builtin(this)?, item).await
    }
);

natives!(
    pub(crate) const SUBSCRIPTABLE: Natives;

    #[shortcut(|_, arguments| match arguments {
        [this, index] => ops::plain_item(this.base(), index),
        _ => None,
    })]
    async fn __getitem__(vm: &Vm, this: &Value, index: &Value) -> Outcome {
        ops::builtin_item(vm, this, index).await
    }
);

natives!(
    const ASSIGNABLE: Natives;

    async fn __setitem__(vm: &Vm, this: &Value, index: &Value, value: Value) -> Outcome<()> {
        ops::builtin_set_item(vm, this, index, value).await
    }

    async fn __delitem__(vm: &Vm, this: &Value, index: &Value) -> Outcome<()> {
        ops::builtin_delete_item(vm, this, index).await
    }
);

natives!(
    pub(crate) const REVERSIBLE: Natives;

    fn __reversed__(vm: &Vm, this: &Value) -> Outcome {
        super::iteration::backwards(vm, builtin(this)?)
    }
);

natives!(
    pub(crate) const GENERIC: Natives;

    async fn __class_getitem__(vm: &Vm, class: Value, item: Value) -> Outcome {
        super::generic_alias(vm, class, item).await
    }
);
