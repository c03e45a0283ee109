//! The built-in functions that consume an iterable.

use crate::fault::Outcome;
use crate::native::{Omittable, Rest};
use crate::value::{Unknown, Value, numbers};
use crate::vm::Vm;
use crate::{Binary, Comparison, natives, ops, raise};

/// Combines the items with one operator, holding only the total and one item at a time.
pub(crate) async fn fold(vm: &Vm, op: Binary, iterable: &Value, mut total: Value) -> Outcome {
    let iterator = ops::iterate(vm, iterable).await?;
    while let Some(item) = ops::next(vm, &iterator).await? {
        vm.charge(1)?;
        total = match numbers::quick(op, &total, &item) {
            Some(result) => result,
            None => ops::binary(vm, op, &total, &item).await?,
        };
    }
    Ok(total)
}

/// Whether some item has this truth.
async fn has_truth(vm: &Vm, iterable: &Value, wanted: bool) -> Outcome<bool> {
    let iterator = ops::iterate(vm, iterable).await?;
    while let Some(item) = ops::next(vm, &iterator).await? {
        vm.charge(1)?;
        if ops::truth(vm, &item).await? == wanted {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The lesser or greater of two numbers is unknown if one of them is.
fn unknown_extreme(left: &Value, right: &Value) -> Option<Value> {
    let kind = |value: &Value| match value {
        Value::Unknown(kind) => Some(*kind),
        Value::Float(_) => Some(Unknown::Float),
        _ => numbers::is_real(value).then_some(Unknown::Int),
    };
    let has_unknown = matches!(left, Value::Unknown(_)) || matches!(right, Value::Unknown(_));
    has_unknown.then(|| Some(Value::Unknown(kind(left)?.max(kind(right)?))))?
}

async fn extreme(
    vm: &Vm,
    beats: Comparison,
    mut arguments: Vec<Value>,
    key: Option<&Value>,
    default: Option<Value>,
) -> Outcome {
    let name = if beats == Comparison::Lt { "min" } else { "max" };
    let candidates = match arguments.len() {
        0 => return raise!(TypeError, "{name} expected at least 1 argument, got 0"),
        1 => arguments.remove(0),
        _ if default.is_none() => Value::tuple(arguments),
        _ => {
            return raise!(
                TypeError,
                "Cannot specify a default for {name}() with multiple positional arguments"
            );
        }
    };
    let iterator = ops::iterate(vm, &candidates).await?;
    let mut best: Option<(Value, Value)> = None;
    while let Some(item) = ops::next(vm, &iterator).await? {
        vm.charge(1)?;
        let rank = match key {
            Some(key) => ops::call(vm, key.clone(), [item.clone()]).await?,
            None => item.clone(),
        };
        match &best {
            Some((_, record))
                if let (None, Some(unknown)) = (key, unknown_extreme(&rank, record)) =>
            {
                best = Some((unknown.clone(), unknown));
            }
            Some((_, record)) if !ops::holds(vm, beats, &rank, record).await? => {}
            _ => best = Some((item, rank)),
        }
    }
    let found = best.map(|(item, _)| item).or(default);
    found.map_or_else(|| raise!(ValueError, "{name}() arg is an empty sequence"), Ok)
}

fn plain_extreme(arguments: &[Value], replaces: std::cmp::Ordering) -> Option<Value> {
    let [first, second] = arguments else { return None };
    Some(if numbers::order(second, first)? == Some(replaces) { second } else { first }.clone())
}

natives!(
    pub(super) const FUNCTIONS: Natives;

    async fn sum(
        vm: &Vm,
        #[positional] iterable: &Value,
        #[default(Value::Int(0))] start: Value,
    ) -> Outcome {
        match start.base() {
            Value::Str(_) => {
                raise!(TypeError, "sum() can't sum strings [use ''.join(seq) instead]")
            }
            Value::Bytes(_) => {
                raise!(TypeError, "sum() can't sum bytes [use b''.join(seq) instead]")
            }
            _ => fold(vm, Binary::Add, iterable, start).await,
        }
    }

    #[shortcut(|_, arguments| plain_extreme(arguments, std::cmp::Ordering::Less))]
    async fn min(vm: &Vm, args: Rest, key: Option<&Value>, default: Omittable) -> Outcome {
        extreme(vm, Comparison::Lt, args.0, key, default.0).await
    }

    #[shortcut(|_, arguments| plain_extreme(arguments, std::cmp::Ordering::Greater))]
    async fn max(vm: &Vm, args: Rest, key: Option<&Value>, default: Omittable) -> Outcome {
        extreme(vm, Comparison::Gt, args.0, key, default.0).await
    }

    async fn any(vm: &Vm, #[positional] iterable: &Value) -> Outcome<bool> {
        has_truth(vm, iterable, true).await
    }

    async fn all(vm: &Vm, #[positional] iterable: &Value) -> Outcome<bool> {
        Ok(!has_truth(vm, iterable, false).await?)
    }

    async fn sorted(
        vm: &Vm,
        #[positional] iterable: &Value,
        #[keyword] key: Option<&Value>,
        #[default(false)] reverse: bool,
    ) -> Outcome {
        ops::sorted(vm, ops::collect(vm, iterable).await?, key, reverse).await.map(Value::list)
    }
);
