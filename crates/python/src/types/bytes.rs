//! `bytes`, and what `bytearray` has in common with it but not with `str`.

use super::bytearray::ByteArray;
use super::{codecs, defines};
use crate::fault::Outcome;
use crate::native::Omittable;
use crate::value::{Class, Object, Value};
use crate::vm::Vm;
use crate::{exception, natives, ops, raise};
use std::rc::Rc;

/// The contents of a `bytes` or a `bytearray`, as they are now.
pub(crate) fn bytes_of(value: &Value) -> Option<Rc<Vec<u8>>> {
    match value.base() {
        Value::Bytes(bytes) => Some(bytes.clone()),
        _ => value.payload().map(ByteArray::contents),
    }
}

pub(super) fn required(value: &Value) -> Outcome<Rc<Vec<u8>>> {
    let missing =
        || raise!(TypeError, "a bytes-like object is required, not '{}'", value.type_name());
    bytes_of(value).map_or_else(missing, Ok)
}

pub(super) fn byte(value: &Value) -> Outcome<u8> {
    let number = if matches!(value.base(), Value::BigInt(_)) { -1 } else { value.int()? };
    u8::try_from(number).map_err(|_| exception!(ValueError, "byte must be in range(0, 256)"))
}

/// The bytes of a buffer, or of an iterable of numbers.
pub(super) async fn gather(vm: &Vm, source: &Value) -> Outcome<Vec<u8>> {
    if let Some(bytes) = bytes_of(source) {
        return vm.charge_text(bytes.len()).map(|()| bytes.to_vec());
    }
    if !ops::is_iterable(vm, source) {
        return raise!(TypeError, "cannot convert '{}' object to bytes", source.type_name());
    }
    let iterator = ops::iterate(vm, source).await?;
    let mut bytes = Vec::new();
    while let Some(item) = ops::next(vm, &iterator).await? {
        vm.charge(1)?;
        bytes.push(byte(vm.known(&ops::integer(vm, &item).await?))?);
    }
    Ok(bytes)
}

/// What the arguments of `bytes(...)` or `bytearray(...)` stand for.
pub(super) async fn construct(
    vm: &Vm,
    source: Option<&Value>,
    encoding: Option<&str>,
    errors: Option<&str>,
) -> Outcome<Vec<u8>> {
    match (source, source.and_then(|source| source.str().ok())) {
        (_, Some(text)) if encoding.is_some() => codecs::encode(vm, text, encoding, errors),
        (_, Some(_)) => raise!(TypeError, "string argument without an encoding"),
        _ if encoding.or(errors).is_some() => {
            raise!(TypeError, "encoding without a string argument")
        }
        (None, _) => Ok(Vec::new()),
        (Some(count), _) if defines(vm, count, "__index__") => match ops::index(vm, count).await? {
            ..0 => raise!(ValueError, "negative count"),
            count => {
                let count = usize::try_from(count).unwrap_or(usize::MAX);
                vm.charge_text(count).map(|()| vec![0; count])
            }
        },
        (Some(source), _) => gather(vm, source).await,
    }
}

fn from_hex(text: &str) -> Outcome<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut characters = text.chars().enumerate();
    while let Some((at, first)) = characters.find(|(_, it)| !matches!(it, '\t'..='\r' | ' ')) {
        let second = characters.next().and_then(|(_, it)| it.to_digit(16));
        let (Some(high), Some(low)) = (first.to_digit(16), second) else {
            let at = at + usize::from(first.is_ascii_hexdigit());
            return raise!(
                ValueError,
                "non-hexadecimal number found in fromhex() arg at position {at}"
            );
        };
        bytes.push((high * 16 + low) as u8);
    }
    Ok(bytes)
}

natives!(
    pub(super) const BYTES: Natives;

    async fn __new__(
        vm: &Vm,
        #[positional] class: Rc<Class>,
        source: Omittable<&Value>,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Outcome {
        let converted = match source.0 {
            Some(source) => ops::call_special(vm, source, "__bytes__", []).await?,
            None => None,
        };
        let bytes = construct(vm, converted.as_ref().or(source.0), encoding, errors).await?;
        Ok(Object::with_base(class, Value::Bytes(bytes.into())))
    }

    fn __bytes__(_: &Vm, this: Rc<Vec<u8>>) -> Outcome {
        Ok(Value::Bytes(this))
    }
);

natives!(
    pub(super) const BINARY: Natives;

    fn decode(
        vm: &Vm,
        this: &Value,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Outcome<String> {
        codecs::decode(vm, &required(this)?, encoding, errors)
    }

    fn hex(
        vm: &Vm,
        this: &Value,
        sep: Omittable<&Value>,
        #[default(1)] bytes_per_sep: i64,
    ) -> Outcome<String> {
        let bytes = required(this)?;
        vm.charge_items(bytes.len() as u64)?;
        let separator = match sep.0 {
            Some(given) if let Ok(text) = given.str() => text.to_owned(),
            Some(given) => super::widened(&required(given)?),
            None => String::new(),
        };
        if sep.0.is_some() && separator.chars().count() != 1 {
            return raise!(ValueError, "sep must be length 1.");
        }
        let mut text = String::new();
        for (index, byte) in bytes.iter().enumerate() {
            let distance = if bytes_per_sep < 0 { index } else { bytes.len() - index };
            if index > 0 && (distance as u64).is_multiple_of(bytes_per_sep.unsigned_abs()) {
                text += &separator;
            }
            text += &format!("{byte:02x}");
        }
        Ok(text)
    }

    #[class_method]
    async fn fromhex(vm: &Vm, class: Value, #[positional] string: &str) -> Outcome {
        vm.charge(string.len() as u64)?;
        ops::call(vm, class, [Value::Bytes(from_hex(string)?.into())]).await
    }

    #[static_method]
    fn maketrans(vm: &Vm, frm: &Value, #[positional] to: &Value) -> Outcome {
        let originals = required(frm)?;
        let replacements = required(to)?;
        if originals.len() != replacements.len() {
            return raise!(ValueError, "maketrans arguments must have same length");
        }
        vm.charge_text(256 + originals.len())?;
        let mut table: Vec<u8> = (0..=255).collect();
        for (&original, &replacement) in originals.iter().zip(&*replacements) {
            table[usize::from(original)] = replacement;
        }
        Ok(Value::Bytes(table.into()))
    }

    fn translate(
        _: &Vm,
        this: super::subject::Subject,
        #[positional] table: &Value,
        delete: Omittable<&Value>,
    ) -> Outcome {
        let table = table.given().map_or_else(|| Ok(Rc::new((0..=255).collect())), required)?;
        if table.len() != 256 {
            return raise!(ValueError, "translation table must be 256 characters long");
        }
        let mut is_deleted = [false; 256];
        for unwanted in
            delete.0.map(|given| this.like(given)).transpose()?.unwrap_or_default().chars()
        {
            is_deleted[unwanted as usize] = true;
        }
        let kept = this.scanned()?.chars().filter(|&it| !is_deleted[it as usize]);
        this.make(&kept.map(|it| char::from(table[it as usize])).collect::<String>())
    }
);
