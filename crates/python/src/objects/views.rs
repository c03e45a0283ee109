//! Live views of a dict: its keys, values and items, and the read-only `mappingproxy`.

use super::protocols::{GENERIC, UNHASHABLE, exactly};
use crate::compile::code::{Binary, Comparison};
use crate::fault::Outcome;
use crate::native::{Members, Native, NativeClass, Natives};
use crate::value::collector::Visitor;
use crate::value::{Dict, DictPart, Object, Payload, Set, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::rc::Rc;

pub(crate) struct DictView {
    pub dict: Rc<Dict>,
    pub part: DictPart,
}

/// By [`DictPart`].
static VIEWS: [NativeClass; 3] = [
    NativeClass::new("builtins", "dict_keys", &[VIEW, SET_LIKE, set_operators, UNHASHABLE])
        .sealed(),
    NativeClass::new("builtins", "dict_values", &[VIEW]).sealed(),
    NativeClass::new("builtins", "dict_items", &[VIEW, SET_LIKE, set_operators, UNHASHABLE])
        .sealed(),
];

impl Payload for DictView {
    fn class() -> &'static NativeClass {
        &VIEWS[0]
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.each([self.dict.clone()]);
    }
}

fn view(vm: &Vm, dict: Rc<Dict>, part: DictPart) -> Outcome {
    vm.spend(crate::cost::OBJECT);
    Ok(Object::with_payload(vm.class(&VIEWS[part as usize]), DictView { dict, part }).into())
}

natives!(
    pub(crate) const OF_DICT: Natives;

    fn keys(vm: &Vm, this: Rc<Dict>) -> Outcome {
        view(vm, this, DictPart::Keys)
    }

    fn values(vm: &Vm, this: Rc<Dict>) -> Outcome {
        view(vm, this, DictPart::Values)
    }

    fn items(vm: &Vm, this: Rc<Dict>) -> Outcome {
        view(vm, this, DictPart::Items)
    }
);

natives!(
    const VIEW: Natives;

    fn __len__(_: &Vm, this: &DictView) -> Outcome<usize> {
        Ok(this.dict.len())
    }

    fn __iter__(_: &Vm, this: &DictView) -> Outcome {
        Ok(ops::dict_iterator(&this.dict, this.part))
    }

    fn __reversed__(vm: &Vm, this: &DictView) -> Outcome {
        super::iteration::dict_backwards(vm, &this.dict, this.part)
    }

    async fn __repr__(vm: &Vm, this: &DictView) -> Outcome<String> {
        let parts = ops::repr(vm, &Value::list(this.dict.parts(this.part))).await?;
        Ok(format!("{}({parts})", VIEWS[this.part as usize].name))
    }
);

natives!(
    const SET_LIKE: Natives;

    async fn __contains__(vm: &Vm, this: &DictView, item: &Value) -> Outcome<bool> {
        if this.part == DictPart::Keys {
            return ops::contains(vm, &this.dict.clone().into(), item).await;
        }
        let Value::Tuple(pair) = item.base() else { return Ok(false) };
        let [key, value] = &pair.items[..] else { return Ok(false) };
        match ops::dict_get(vm, &this.dict, key).await? {
            Some(found) => ops::equal(vm, &found, value).await,
            None => Ok(false),
        }
    }

    async fn isdisjoint(vm: &Vm, this: &Value, other: &Value) -> Outcome<bool> {
        Ok(members_in(vm, other, this).await?.is_empty())
    }
);

/// The items of `source` that are in `container`.
async fn members_in(vm: &Vm, source: &Value, container: &Value) -> Outcome<Vec<Value>> {
    let mut found = Vec::new();
    for item in ops::collect(vm, source).await? {
        if ops::contains(vm, container, &item).await? {
            found.push(item);
        }
    }
    Ok(found)
}

async fn set_of(vm: &Vm, iterable: &Value) -> Outcome<Rc<Set>> {
    let set = Set::new();
    ops::set_update(vm, &set, iterable).await.map(|()| set)
}

async fn compare(vm: &Vm, test: Comparison, this: &Value, other: &Value) -> Outcome {
    let is_set_like = matches!(other.base(), Value::Set(_) | Value::FrozenSet(_))
        || other.payload::<DictView>().is_some_and(|view| view.part != DictPart::Values);
    if !is_set_like {
        return Ok(Value::NotImplemented);
    }
    let lengths = [ops::length(vm, this).await?, ops::length(vm, other).await?];
    let order = lengths[0].cmp(&lengths[1]);
    let [smaller, larger] = if order.is_le() { [this, other] } else { [other, this] };
    let shared = members_in(vm, smaller, larger).await?.len() as u64;
    Ok(test.holds((shared == lengths[0].min(lengths[1])).then_some(order)).into())
}

async fn combine(vm: &Vm, op: Binary, [left, right]: [Value; 2]) -> Outcome {
    let combined = if op == Binary::And {
        let [view, other] =
            if left.payload::<DictView>().is_some() { [left, right] } else { [right, left] };
        set_of(vm, &Value::list(members_in(vm, &other, &view).await?)).await?
    } else {
        ops::combine_sets(vm, op, &set_of(vm, &left).await?, &set_of(vm, &right).await?).await?
    };
    Ok(Value::Set(combined))
}

fn set_operators(members: &mut Members) {
    for test in Comparison::ALL {
        members.add(Native::async_closure(test.method(), move |vm, arguments| {
            Box::pin(async move {
                let [this, other] = exactly(arguments)?;
                compare(vm, test, &this, &other).await
            })
        }));
    }
    for op in [Binary::Or, Binary::And, Binary::Sub, Binary::Xor] {
        for prefix in ["", "r"] {
            let name = format!("__{prefix}{}__", op.stem());
            members.add(Native::async_closure(&name, move |vm, arguments| {
                Box::pin(async move {
                    let mut operands = exactly(arguments)?;
                    operands.rotate_left(prefix.len());
                    combine(vm, op, operands).await
                })
            }));
        }
    }
}

pub(crate) struct MappingProxy(pub Value);

static PROXY: NativeClass =
    NativeClass::new("builtins", "mappingproxy", &[PROXY_MEMBERS, FORWARDED, UNHASHABLE, GENERIC])
        .sealed();

impl Payload for MappingProxy {
    fn class() -> &'static NativeClass {
        &PROXY
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.value(&self.0);
    }
}

/// The methods that only read, which a proxy passes on to its mapping.
const FORWARDED: Natives = |members| {
    let names = "get keys values items copy __len__ __iter__ __reversed__ __contains__ __getitem__ \
                 __or__ __ror__ __str__";
    for name in names.split_whitespace() {
        members.add(Native::async_closure(name, move |vm, mut arguments| {
            Box::pin(async move {
                let proxy = arguments.positional.first().and_then(Value::handle::<MappingProxy>);
                let Some(proxy) = proxy else {
                    return raise!(TypeError, "expected a mappingproxy");
                };
                arguments.positional.remove(0);
                ops::call_method(vm, &proxy.0, name, arguments).await
            })
        }));
    }
};

natives!(
    const PROXY_MEMBERS: Natives;

    async fn __new__(vm: &Vm, _class: &Value, mapping: Value) -> Outcome<MappingProxy> {
        if !ops::is_mapping(vm, &mapping).await? {
            let kind = mapping.type_name();
            return raise!(TypeError, "mappingproxy() argument must be a mapping, not {kind}");
        }
        Ok(MappingProxy(mapping))
    }

    async fn __eq__(vm: &Vm, this: &MappingProxy, other: &Value) -> Outcome {
        ops::compare(vm, Comparison::Eq, &this.0, other).await
    }

    async fn __repr__(vm: &Vm, this: &MappingProxy) -> Outcome<String> {
        Ok(format!("mappingproxy({})", ops::repr(vm, &this.0).await?))
    }
);
