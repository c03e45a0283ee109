//! `bytearray`. Whatever only reads is done to a `bytes` that shares its contents.

use super::bytes::{self, byte, bytes_of, gather};
use super::sequences::position;
use crate::fault::Outcome;
use crate::native::{NativeClass, Omittable};
use crate::value::{Class, Handle, Object, Payload, Value};
use crate::vm::Vm;
use crate::{Arguments, Binary, Comparison, Keywords, Members, Native, Rest};
use crate::{natives, ops, raise, text};
use std::cell::{RefCell, RefMut};
use std::rc::Rc;

pub(super) struct ByteArray(RefCell<Rc<Vec<u8>>>);

pub(crate) static BYTEARRAY: NativeClass = NativeClass::new(
    "builtins",
    "bytearray",
    &[|members| super::with_text_methods(members, bytes::BINARY), METHODS, OPERATORS, comparisons],
);

impl Payload for ByteArray {
    fn class() -> &'static NativeClass {
        &BYTEARRAY
    }
}

impl ByteArray {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self(RefCell::new(bytes.into()))
    }

    pub fn contents(&self) -> Rc<Vec<u8>> {
        self.0.borrow().clone()
    }

    fn frozen(&self) -> Value {
        Value::Bytes(self.contents())
    }

    fn len(&self) -> usize {
        self.0.borrow().len()
    }

    fn change(&self) -> RefMut<'_, Vec<u8>> {
        RefMut::map(self.0.borrow_mut(), Rc::make_mut)
    }

    /// As [`Self::change`], for a change that may move every byte.
    fn rearrange(&self, vm: &Vm) -> Outcome<RefMut<'_, Vec<u8>>> {
        vm.charge_text(self.len() / 16).map(|()| self.change())
    }

    fn place(&self, index: i64) -> Outcome<usize> {
        let missing = || raise!(IndexError, "bytearray index out of range");
        position(index, self.len()).map_or_else(missing, Ok)
    }

    /// `None` deletes the slice.
    async fn splice(&self, vm: &Vm, slice: &crate::Slice, new: Option<Vec<u8>>) -> Outcome<()> {
        let length = self.len();
        let places = ops::slice_bounds(vm, slice, length as u64).await?;
        vm.charge_text(length)?;
        let mut bytes = self.change();
        if bytes.len() != length {
            return raise!(IndexError, "bytearray index out of range");
        }
        match new.filter(|new| !new.is_empty()) {
            new if places.step == 1 => {
                let replaced = places.start as usize..places.stop.max(places.start) as usize;
                bytes.splice(replaced, new.unwrap_or_default());
            }
            Some(new) if new.len() as u64 != places.len() => {
                return raise!(
                    ValueError,
                    "attempt to assign bytes of size {} to extended slice of size {}",
                    new.len(),
                    places.len()
                );
            }
            Some(new) => places.indices().zip(new).for_each(|(at, byte)| bytes[at] = byte),
            None => {
                let mut is_kept = vec![true; length];
                places.indices().for_each(|at| is_kept[at] = false);
                let mut is_kept = is_kept.into_iter();
                bytes.retain(|_| is_kept.next() == Some(true));
            }
        }
        Ok(())
    }
}

/// Makes a result that is `bytes` a `bytearray`.
fn thawed(vm: &Vm, result: Value) -> Value {
    match result {
        Value::Bytes(bytes) => vm.object(ByteArray(RefCell::new(bytes))),
        other => other,
    }
}

/// The other operand, as `bytes` if it is a `bytearray`.
fn frozen(operand: &Value) -> Value {
    bytes_of(operand).map_or_else(|| operand.clone(), Value::Bytes)
}

async fn one_byte(vm: &Vm, value: &Value) -> Outcome<u8> {
    byte(vm.known(&ops::integer(vm, value).await?))
}

fn comparisons(members: &mut Members) {
    use Comparison::*;
    let names = ["__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"];
    for (name, comparison) in names.into_iter().zip([Eq, Ne, Lt, Le, Gt, Ge]) {
        members.add(Native::async_closure(name, move |vm, arguments: Arguments| {
            Box::pin(async move {
                match &*arguments.positional.iter().map(bytes_of).collect::<Vec<_>>() {
                    [Some(left), Some(right)] => {
                        let [left, right] = [left, right].map(|it| Value::Bytes(it.clone()));
                        ops::compare(vm, comparison, &left, &right).await
                    }
                    _ => Ok(Value::NotImplemented),
                }
            })
        }));
    }
    members.constant("__hash__", Value::None);
}

natives!(
    const METHODS: Natives;

    fn __new__(_: &Vm, #[positional] class: Rc<Class>, _args: Rest, _kwargs: Keywords) -> Outcome {
        Ok(Object::with_payload(class, ByteArray::new(Vec::new())).into())
    }

    async fn __init__(
        vm: &Vm,
        this: &ByteArray,
        source: Omittable<&Value>,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Outcome<()> {
        this.0.replace(bytes::construct(vm, source.0, encoding, errors).await?.into());
        Ok(())
    }

    async fn append(vm: &Vm, this: &ByteArray, #[positional] item: &Value) -> Outcome<()> {
        let item = one_byte(vm, item).await?;
        this.change().push(item);
        Ok(())
    }

    async fn extend(vm: &Vm, this: &ByteArray, #[positional] items: &Value) -> Outcome<()> {
        let items = gather(vm, items).await?;
        this.change().extend(items);
        Ok(())
    }

    async fn insert(vm: &Vm, this: &ByteArray, index: i64, item: &Value) -> Outcome<()> {
        let item = one_byte(vm, item).await?;
        let at = super::sequences::clamped(index, this.len());
        this.rearrange(vm)?.insert(at, item);
        Ok(())
    }

    fn pop(vm: &Vm, this: &ByteArray, #[default(-1)] index: i64) -> Outcome<i64> {
        match position(index, this.len()) {
            Some(at) => Ok(this.rearrange(vm)?.remove(at).into()),
            None if this.len() == 0 => raise!(IndexError, "pop from empty bytearray"),
            None => raise!(IndexError, "pop index out of range"),
        }
    }

    async fn remove(vm: &Vm, this: &ByteArray, #[positional] value: &Value) -> Outcome<()> {
        let unwanted = one_byte(vm, value).await?;
        vm.charge_text(this.len())?;
        let found = this.contents().iter().position(|&byte| byte == unwanted);
        let Some(at) = found else { return raise!(ValueError, "value not found in bytearray") };
        this.change().remove(at);
        Ok(())
    }

    fn reverse(vm: &Vm, this: &ByteArray) -> Outcome<()> {
        this.rearrange(vm).map(|mut bytes| bytes.reverse())
    }

    fn clear(_: &Vm, this: &ByteArray) -> Outcome<()> {
        this.0.take();
        Ok(())
    }

    fn copy(vm: &Vm, this: &ByteArray) -> Outcome {
        vm.charge_text(this.len()).map(|()| thawed(vm, this.frozen()))
    }
);

natives!(
    const OPERATORS: Natives;

    fn __repr__(vm: &Vm, this: Handle<ByteArray>) -> Outcome<String> {
        vm.charge(this.len() as u64)?;
        Ok(format!("{}({})", this.value().type_name(), text::quoted_bytes(&this.contents())))
    }

    fn __len__(_: &Vm, this: &ByteArray) -> Outcome<usize> {
        Ok(this.len())
    }

    async fn __iter__(vm: &Vm, this: &ByteArray) -> Outcome {
        vm.charge_text(this.len())?;
        ops::iterate(vm, &this.frozen()).await
    }

    async fn __contains__(vm: &Vm, this: &ByteArray, part: &Value) -> Outcome<bool> {
        ops::contains(vm, &this.frozen(), &frozen(part)).await
    }

    async fn __getitem__(vm: &Vm, this: &ByteArray, index: &Value) -> Outcome {
        if let Value::Int(index) = index {
            this.place(*index)?;
        }
        Ok(thawed(vm, ops::item(vm, &this.frozen(), index).await?))
    }

    async fn __setitem__(vm: &Vm, this: &ByteArray, index: &Value, value: &Value) -> Outcome<()> {
        if let Value::Slice(slice) = index {
            if value.str().is_ok() {
                return raise!(TypeError, "can assign only bytes, buffers, or iterables of ints");
            }
            return this.splice(vm, slice, Some(gather(vm, value).await?)).await;
        }
        let item = one_byte(vm, value).await?;
        let at = this.place(ops::index(vm, index).await?)?;
        this.change()[at] = item;
        Ok(())
    }

    async fn __delitem__(vm: &Vm, this: &ByteArray, index: &Value) -> Outcome<()> {
        if let Value::Slice(slice) = index {
            return this.splice(vm, slice, None).await;
        }
        let at = this.place(ops::index(vm, index).await?)?;
        this.rearrange(vm)?.remove(at);
        Ok(())
    }

    async fn __add__(vm: &Vm, this: &ByteArray, other: &Value) -> Outcome {
        Ok(thawed(vm, ops::binary(vm, Binary::Add, &this.frozen(), &frozen(other)).await?))
    }

    async fn __radd__(vm: &Vm, this: &ByteArray, other: &Value) -> Outcome {
        match bytes_of(other) {
            Some(_) => ops::binary(vm, Binary::Add, other, &this.frozen()).await,
            None => Ok(Value::NotImplemented),
        }
    }

    fn __iadd__(vm: &Vm, this: Handle<ByteArray>, other: &Value) -> Outcome<Handle<ByteArray>> {
        let Some(more) = bytes_of(other) else {
            return raise!(TypeError, "can't concat {} to bytearray", other.type_name());
        };
        vm.charge_text(more.len())?;
        this.change().extend(&*more);
        Ok(this)
    }

    #[alias("__rmul__")]
    async fn __mul__(vm: &Vm, this: &ByteArray, times: &Value) -> Outcome {
        Ok(thawed(vm, ops::binary(vm, Binary::Mul, &this.frozen(), times).await?))
    }

    async fn __imul__(vm: &Vm, this: Handle<ByteArray>, times: &Value) -> Outcome {
        let repeated = ops::binary(vm, Binary::Mul, &this.frozen(), times).await?;
        this.0.replace(bytes::required(&repeated)?);
        Ok(this.into())
    }

    async fn __mod__(vm: &Vm, this: &ByteArray, operand: &Value) -> Outcome<ByteArray> {
        text::interpolate_bytes(vm, &this.contents(), operand).await.map(ByteArray::new)
    }
);
