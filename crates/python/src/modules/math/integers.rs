//! The functions of `math` on integers.

use crate::fault::Outcome;
use crate::native::Rest;
use crate::value::{Unknown, Value, numbers};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{One, Signed};

/// Refuses a number that has outgrown the limit, and charges for the step that made it.
fn grown(vm: &Vm, whole: BigInt) -> Outcome<BigInt> {
    vm.charge(1 + whole.bits() / 64)?;
    numbers::bounded(whole.clone()).map(|_| whole)
}

/// The ways to pick `count` of `total` things.
fn selections(vm: &Vm, total: &BigInt, count: &BigInt, is_ordered: bool) -> Outcome<BigInt> {
    for (name, value) in [("n", total), ("k", count)] {
        if value.is_negative() {
            return raise!(ValueError, "{name} must be a non-negative integer");
        }
    }
    if count > total {
        return Ok(BigInt::ZERO);
    }
    let count = if is_ordered { count.clone() } else { count.clone().min(total - count) };
    let mut ways = BigInt::one();
    for picked in 0..u64::try_from(count).unwrap_or(u64::MAX) {
        ways = grown(vm, ways * (total - picked) / if is_ordered { 1 } else { picked + 1 })?;
    }
    Ok(ways)
}

async fn combine(
    vm: &Vm,
    integers: Rest,
    start: u8,
    with: fn(&BigInt, &BigInt) -> BigInt,
) -> Outcome {
    let mut result = BigInt::from(start);
    for value in &integers.0 {
        let Some(whole) = numbers::big(ops::integer(vm, value).await?.base()) else {
            return Ok(Value::Unknown(Unknown::Int));
        };
        vm.charge((whole.bits().max(result.bits()) / 32).pow(2))?;
        result = grown(vm, with(&result, &whole))?;
    }
    Ok(result.into())
}

natives!(
    pub(super) const FUNCTIONS: Natives;

    #[unknown(Int)]
    fn factorial(vm: &Vm, #[positional] n: BigInt) -> Outcome<BigInt> {
        if n.is_negative() {
            return raise!(ValueError, "factorial() not defined for negative values");
        }
        selections(vm, &n, &n, true)
    }

    #[unknown(Int)]
    fn comb(vm: &Vm, n: BigInt, #[positional] k: BigInt) -> Outcome<BigInt> {
        selections(vm, &n, &k, false)
    }

    #[unknown(Int)]
    fn perm(vm: &Vm, n: BigInt, #[positional] k: Option<BigInt>) -> Outcome<BigInt> {
        selections(vm, &n, k.as_ref().unwrap_or(&n), true)
    }

    #[unknown(Int)]
    fn isqrt(vm: &Vm, #[positional] n: BigInt) -> Outcome<BigInt> {
        if n.is_negative() {
            return raise!(ValueError, "isqrt() argument must be nonnegative");
        }
        vm.charge(n.bits()).map(|()| n.sqrt())
    }

    async fn gcd(vm: &Vm, integers: Rest) -> Outcome {
        combine(vm, integers, 0, BigInt::gcd).await
    }

    async fn lcm(vm: &Vm, integers: Rest) -> Outcome {
        combine(vm, integers, 1, BigInt::lcm).await
    }
);
