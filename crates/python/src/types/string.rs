//! What only `str` has.

use super::characters::{character, is_decimal};
use super::subject::Subject;
use super::{bytes_of, codecs};
use crate::fault::Outcome;
use crate::native::{Keywords, Omittable, Rest};
use crate::text::{self, Fields};
use crate::value::{Class, Dict, Object, Str, Value};
use crate::vm::Vm;
use crate::{exceptions, natives, ops, raise};
use std::rc::Rc;

fn code(character: char) -> Value {
    u32::from(character).into()
}

async fn table_from_dict(vm: &Vm, given: &Value) -> Outcome<Rc<Dict>> {
    let Value::Dict(given) = given.base() else {
        return raise!(TypeError, "if you give only one argument to maketrans it must be a dict");
    };
    let table = Dict::new();
    for (key, replacement) in given.entries() {
        let key = match key.value().base() {
            Value::Str(text) if text.length() == 1 => code(text.chars().next().unwrap_or_default()),
            Value::Str(_) => {
                return raise!(ValueError, "string keys in translate table must be of length 1");
            }
            Value::Int(_) => key.into_value(),
            _ => return raise!(TypeError, "keys in translate table must be strings or integers"),
        };
        ops::dict_set(vm, &table, &key, replacement).await?;
    }
    Ok(table)
}

natives!(
    pub(super) const STR: Natives;

    async fn __new__(
        vm: &Vm,
        #[positional] class: Rc<Class>,
        object: Omittable,
        encoding: Option<&str>,
        errors: Option<&str>,
    ) -> Outcome {
        let text = match object.0 {
            None => "".into(),
            Some(text @ Value::Str(_)) if encoding.or(errors).is_none() => text,
            Some(object) if encoding.or(errors).is_none() => ops::str(vm, &object).await?.into(),
            Some(object) => match bytes_of(&object) {
                Some(bytes) => codecs::decode(vm, &bytes, encoding, errors)?.into(),
                None if object.str().is_ok() => {
                    return raise!(TypeError, "decoding str is not supported");
                }
                None => {
                    let found = object.type_name();
                    return raise!(
                        TypeError,
                        "decoding to str: need a bytes-like object, {found} found"
                    );
                }
            },
        };
        Ok(Object::with_base(class, text))
    }

    fn __str__(_: &Vm, this: Str) -> Outcome<Str> {
        Ok(this)
    }

    async fn format(vm: &Vm, this: &str, args: Rest, kwargs: Keywords) -> Outcome<String> {
        let fields = Fields { positional: Some(&args.0), named: &Value::record(kwargs.0) };
        text::fill_template(vm, this, fields).await
    }

    async fn format_map(vm: &Vm, this: &str, #[positional] mapping: &Value) -> Outcome<String> {
        text::fill_template(vm, this, Fields { positional: None, named: mapping }).await
    }

    fn encode(vm: &Vm, this: &str, encoding: Option<&str>, errors: Option<&str>) -> Outcome {
        Ok(Value::Bytes(codecs::encode(vm, this, encoding, errors)?.into()))
    }

    fn casefold(_: &Vm, this: Subject) -> Outcome {
        let lower = this.scanned()?.chars().flat_map(char::to_lowercase);
        let upper = lower.flat_map(char::to_uppercase);
        this.make(&upper.flat_map(char::to_lowercase).collect::<String>())
    }

    fn isdecimal(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(is_decimal)
    }

    fn isnumeric(_: &Vm, this: Subject) -> Outcome<bool> {
        this.consists_of(|it| it.is_numeric() || "零一二三四五六七八九十百千万億".contains(it))
    }

    fn isprintable(_: &Vm, this: Subject) -> Outcome<bool> {
        Ok(this.scanned()?.chars().all(text::is_printable))
    }

    fn isidentifier(_: &Vm, this: Subject) -> Outcome<bool> {
        let starts_well = this.text.starts_with(|it| it == '_' || unicode_ident::is_xid_start(it));
        Ok(starts_well && this.consists_of(unicode_ident::is_xid_continue)?)
    }

    #[static_method]
    async fn maketrans(
        vm: &Vm,
        x: &Value,
        y: Omittable<&str>,
        #[positional] z: Omittable<&str>,
    ) -> Outcome<Rc<Dict>> {
        let Some(replacements) = y.0 else { return table_from_dict(vm, x).await };
        let originals = x.str()?.chars();
        if originals.clone().count() != replacements.chars().count() {
            return raise!(ValueError, "the first two maketrans arguments must have equal length");
        }
        let removed = z.0.unwrap_or_default().chars().map(|original| (original, Value::None));
        let table = Dict::new();
        for (original, replacement) in originals.zip(replacements.chars().map(code)).chain(removed)
        {
            vm.charge(1)?;
            ops::dict_set(vm, &table, &code(original), replacement).await?;
        }
        Ok(table)
    }

    async fn translate(vm: &Vm, this: &str, #[positional] table: &Value) -> Outcome<String> {
        let mut text = String::new();
        for original in this.chars() {
            let replacement = match ops::item(vm, table, &code(original)).await {
                Err(fault) if fault.is_a(&exceptions::LookupError) => code(original),
                found => found?,
            };
            vm.charge_text(replacement.str().map_or(1, str::len))?;
            match replacement.base() {
                Value::None => {}
                Value::Int(code) => text.push(character(*code)?),
                Value::Str(more) => text += more,
                _ => {
                    return raise!(TypeError, "character mapping must return integer, None or str");
                }
            }
        }
        Ok(text)
    }
);
