//! `range` and `slice`.

use crate::fault::{Fault, Outcome};
use crate::native::Omittable;
use crate::value::{Class, Range, Slice, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use num_bigint::BigInt;
use std::rc::Rc;

fn small(bound: BigInt) -> Outcome<i64> {
    i64::try_from(bound).map_err(|_| Fault::limit("a range's numbers must fit in 64 bits"))
}

async fn find(vm: &Vm, range: &Range, wanted: &Value) -> Outcome<Option<u64>> {
    if let Value::Int(number) = wanted {
        let index = (i128::from(*number) - i128::from(range.start)) / i128::from(range.step);
        return Ok(u64::try_from(index)
            .ok()
            .filter(|&at| at < range.len() && range.at(at) == *number));
    }
    for index in 0..range.len() {
        vm.charge(1)?;
        if ops::equal(vm, &range.at(index).into(), wanted).await? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn plain_new(_: &Vm, arguments: &[Value]) -> Option<Value> {
    let range = match *arguments {
        [_, Value::Int(stop)] => Range { start: 0, stop, step: 1 },
        [_, Value::Int(start), Value::Int(stop)] => Range { start, stop, step: 1 },
        _ => return None,
    };
    Some(Value::Range(Rc::new(range)))
}

natives!(
    pub(super) const RANGE: Natives;

    #[signature("start, stop, step=1")]
    #[shortcut(plain_new)]
    fn __new__(
        _: &Vm,
        _class: Rc<Class>,
        first: BigInt,
        second: Omittable<BigInt>,
        #[positional] step: Omittable<BigInt>,
    ) -> Outcome {
        let step = step.0.map_or(Ok(1), small)?;
        let range = match second.0 {
            _ if step == 0 => return raise!(ValueError, "range() arg 3 must not be zero"),
            Some(stop) => Range { start: small(first)?, stop: small(stop)?, step },
            None => Range { start: 0, stop: small(first)?, step },
        };
        Ok(Value::Range(Rc::new(range)))
    }

    #[property]
    fn start(_: &Vm, this: &Rc<Range>) -> Outcome<i64> {
        Ok(this.start)
    }

    #[property]
    fn stop(_: &Vm, this: &Rc<Range>) -> Outcome<i64> {
        Ok(this.stop)
    }

    #[property]
    fn step(_: &Vm, this: &Rc<Range>) -> Outcome<i64> {
        Ok(this.step)
    }

    async fn index(vm: &Vm, this: &Rc<Range>, #[positional] value: &Value) -> Outcome<u64> {
        match find(vm, this, value).await? {
            Some(index) => Ok(index),
            None => raise!(ValueError, "{} is not in range", ops::repr(vm, value).await?),
        }
    }

    async fn count(vm: &Vm, this: &Rc<Range>, #[positional] value: &Value) -> Outcome<i64> {
        Ok(find(vm, this, value).await?.is_some().into())
    }
);

natives!(
    pub(super) const SLICE: Natives;

    #[signature("start, stop, step=None")]
    fn __new__(
        vm: &Vm,
        _class: Rc<Class>,
        first: Value,
        second: Omittable,
        #[default(Value::None)]
        #[positional]
        step: Value,
    ) -> Outcome {
        vm.charge_items(0)?;
        Ok(Value::Slice(Rc::new(match second.0 {
            Some(stop) => Slice { start: first, stop, step },
            None => Slice { start: Value::None, stop: first, step },
        })))
    }

    #[property]
    fn start(_: &Vm, this: &Rc<Slice>) -> Outcome {
        Ok(this.start.clone())
    }

    #[property]
    fn stop(_: &Vm, this: &Rc<Slice>) -> Outcome {
        Ok(this.stop.clone())
    }

    #[property]
    fn step(_: &Vm, this: &Rc<Slice>) -> Outcome {
        Ok(this.step.clone())
    }

    async fn indices(
        vm: &Vm,
        this: &Rc<Slice>,
        #[positional] length: BigInt,
    ) -> Outcome<(i64, i64, i64)> {
        let Ok(length) = u64::try_from(small(length)?) else {
            return raise!(ValueError, "length should not be negative");
        };
        let Range { start, stop, step } = ops::slice_bounds(vm, this, length).await?;
        Ok((start, stop, step))
    }
);
