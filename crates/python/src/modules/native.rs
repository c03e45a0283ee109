//! `_native`: what the standard library's Python needs from Rust. `stubs/_native.pyi` has its types.

use super::twister::TWISTER;
use crate::embedder::Library;
use crate::fault::{Fault, Outcome};
use crate::natives;
use crate::value::Value;
use crate::vm::Vm;
use std::rc::Rc;

pub(super) static NATIVE: Library = Library::new().members(&[FUNCTIONS]).classes(&[&TWISTER]);

natives!(
    const FUNCTIONS: Natives;

    /// Ends the run, saying that `what` is not modelled.
    fn refuse(_: &Vm, what: &str) -> Outcome<()> {
        Err(Fault::not_modelled(what, ""))
    }

    fn environment_changed(vm: &Vm, name: &str, value: Option<&str>) -> Outcome<()> {
        vm.host().environment_changed(name, value)
    }

    fn is_unknown(_: &Vm, value: &Value) -> Outcome<bool> {
        Ok(matches!(value.base(), Value::Unknown(_)))
    }

    /// Whether there is more to a value than its attributes and a built-in base.
    fn has_hidden_state(_: &Vm, value: &Value) -> Outcome<bool> {
        Ok(!matches!(value, Value::Object(object) if object.any_payload().is_none()))
    }

    fn sha512(vm: &Vm, data: &Rc<Vec<u8>>) -> Outcome {
        vm.charge(100 + data.len() as u64)?;
        Ok(Value::Bytes(hmac_sha512::Hash::hash(&**data).to_vec().into()))
    }
);
