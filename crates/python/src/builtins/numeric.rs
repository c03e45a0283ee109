//! The built-in functions of numbers.

use crate::fault::Outcome;
use crate::types::{bytes_of, character};
use crate::value::{Str, Value, numbers};
use crate::vm::Vm;
use crate::{Binary, natives, ops, raise, text};
use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, Zero};

fn modular_power(vm: &Vm, base: BigInt, exponent: BigInt, modulus: BigInt) -> Outcome {
    if modulus.is_zero() {
        return raise!(ValueError, "pow() 3rd argument cannot be 0");
    }
    vm.charge((exponent.bits() + 64) * (1 + modulus.bits() / 256).pow(2))?;
    let size = modulus.abs();
    let mut base = base.mod_floor(&size);
    if exponent.is_negative() {
        let Some(inverse) = base.modinv(&size) else {
            return raise!(ValueError, "base is not invertible for the given modulus");
        };
        base = inverse;
    }
    Ok(base.modpow(&exponent.abs(), &size).mod_floor(&modulus).into())
}

/// Asks one of a pair of special methods, and gives `None` if it declines.
async fn ask(vm: &Vm, receiver: &Value, method: &str, other: &Value) -> Outcome<Option<Value>> {
    let answer = ops::call_special(vm, receiver, method, [other.clone()]).await?;
    Ok(answer.filter(|answer| !matches!(answer, Value::NotImplemented)))
}

async fn in_base(vm: &Vm, number: &Value, spec: &str) -> Outcome<String> {
    text::builtin_format(vm, &ops::integer(vm, number).await?, spec).await
}

fn plain_abs(_: &Vm, arguments: &[Value]) -> Option<Value> {
    match arguments {
        [Value::Int(whole)] => whole.checked_abs().map(Value::Int),
        [Value::Float(real)] => Some(real.abs().into()),
        _ => None,
    }
}

natives!(
    pub(super) const FUNCTIONS: Natives;

    #[shortcut(plain_abs)]
    async fn abs(vm: &Vm, #[positional] x: &Value) -> Outcome {
        let size = ops::call_special(vm, x, "__abs__", []).await?;
        size.map_or_else(
            || raise!(TypeError, "bad operand type for abs(): '{}'", x.type_name()),
            Ok,
        )
    }

    async fn round(vm: &Vm, number: &Value, ndigits: Option<Value>) -> Outcome {
        let rounded = match ndigits {
            Some(digits) => ops::call_special(vm, number, "__round__", [digits]).await?,
            None => ops::call_special(vm, number, "__round__", []).await?,
        };
        let kind = number.type_name();
        rounded.map_or_else(|| raise!(TypeError, "type {kind} doesn't define __round__ method"), Ok)
    }

    async fn divmod(vm: &Vm, x: &Value, #[positional] y: &Value) -> Outcome {
        for (receiver, method, other) in [(x, "__divmod__", y), (y, "__rdivmod__", x)] {
            if let Value::Object(_) = receiver
                && let Some(answer) = ask(vm, receiver, method, other).await?
            {
                return Ok(answer);
            }
        }
        let is_number =
            |value: &Value| numbers::is_real(value) || matches!(value, Value::Unknown(_));
        let is_float = |value: &Value| matches!(value, Value::Float(_));
        match [x.base(), y.base()] {
            pair if !pair.into_iter().all(is_number) => raise!(
                TypeError,
                "unsupported operand type(s) for divmod(): '{}' and '{}'",
                x.type_name(),
                y.type_name()
            ),
            pair @ [_, y] if pair.into_iter().any(is_float) && y.plain_truth() == Some(false) => {
                raise!(ZeroDivisionError, "float divmod()")
            }
            [x, y] => {
                let quotient = ops::binary(vm, Binary::FloorDiv, x, y).await?;
                Ok(Value::tuple(vec![quotient, ops::binary(vm, Binary::Mod, x, y).await?]))
            }
        }
    }

    async fn pow(vm: &Vm, base: &Value, exp: &Value, r#mod: Option<&Value>) -> Outcome {
        let Some(modulus) = r#mod else { return ops::binary(vm, Binary::Pow, base, exp).await };
        if [base, exp, modulus].iter().any(|operand| matches!(operand, Value::Unknown(_))) {
            return Ok(Value::Unknown(crate::Unknown::Int));
        }
        let operands = [base, exp, modulus].map(|operand| numbers::big(operand.base()));
        if let [Some(base), Some(exponent), Some(modulus)] = operands {
            return modular_power(vm, base, exponent, modulus);
        }
        if let Value::Object(_) = base.base()
            && let Some(answer) =
                ops::call_special(vm, base, "__pow__", [exp.clone(), modulus.clone()]).await?
        {
            return Ok(answer);
        }
        raise!(TypeError, "pow() 3rd argument not allowed unless all arguments are integers")
    }

    async fn hex(vm: &Vm, #[positional] number: &Value) -> Outcome<String> {
        in_base(vm, number, "#x").await
    }

    async fn oct(vm: &Vm, #[positional] number: &Value) -> Outcome<String> {
        in_base(vm, number, "#o").await
    }

    async fn bin(vm: &Vm, #[positional] number: &Value) -> Outcome<String> {
        in_base(vm, number, "#b").await
    }

    fn chr(_: &Vm, #[positional] i: i64) -> Outcome<Str> {
        character(i).map(Str::from)
    }

    fn ord(_: &Vm, #[positional] c: &Value) -> Outcome<u32> {
        let (length, first) = match (c.base(), bytes_of(c)) {
            (Value::Str(text), _) => (text.length(), text.chars().next().map(u32::from)),
            (_, Some(bytes)) => (bytes.len(), bytes.first().copied().map(u32::from)),
            _ => {
                let found = c.type_name();
                return raise!(TypeError, "ord() expected string of length 1, but {found} found");
            }
        };
        match first {
            Some(code) if length == 1 => Ok(code),
            _ => {
                raise!(TypeError, "ord() expected a character, but string of length {length} found")
            }
        }
    }
);
