//! `torch.device`.

use super::state;
use millpond_python::{
    Class, Fault, NativeClass, Object, Outcome, Payload, Value, Vm, natives, raise,
};
use millpond_tensor::Device;
use std::rc::Rc;

/// There is one GPU, but `cuda` and `cuda:0` print and compare differently.
#[derive(Clone, Copy, PartialEq, Eq)]
struct DeviceObject {
    device: Device,
    has_index: bool,
}

pub(super) static DEVICE: NativeClass = NativeClass::new("torch", "device", &[MEMBERS])
    .doc("The CPU, the one GPU, or `meta`, where a tensor has no memory.")
    .partial();

impl Payload for DeviceObject {
    fn class() -> &'static NativeClass {
        &DEVICE
    }
}

impl DeviceObject {
    fn kind(self) -> &'static str {
        match self.device {
            Device::Cpu => "cpu",
            Device::Cuda => "cuda",
            Device::Meta => "meta",
        }
    }

    fn named_by(value: &Value) -> Outcome<Self> {
        let another = || {
            Err(Fault::not_modelled(
                "A device other than the CPU and `cuda:0`",
                "There is one GPU.",
            ))
        };
        let is_real = |text: &str| {
            ["cuda:", "cpu:", "meta", "mps", "xpu", "xla"].iter().any(|kind| text.starts_with(kind))
        };
        let (device, has_index) = match value.base() {
            _ if let Some(&object) = value.payload::<Self>() => return Ok(object),
            Value::Int(0) => (Device::Cuda, true),
            Value::Int(_) => return another(),
            Value::Str(text) => match &**text {
                "cpu" | "cpu:0" => (Device::Cpu, text.contains(':')),
                "cuda" | "cuda:0" => (Device::Cuda, text.contains(':')),
                "meta" => (Device::Meta, false),
                other if is_real(other) => return another(),
                _ => {
                    return raise!(
                        RuntimeError,
                        "Expected one of cpu, cuda device type at start of device string: {text}"
                    );
                }
            },
            _ => {
                let kind = value.type_name();
                return raise!(TypeError, "argument 'device' must be torch.device, not {kind}");
            }
        };
        Ok(Self { device, has_index })
    }
}

pub(crate) fn value_of(vm: &Vm, device: Device) -> Value {
    vm.object(DeviceObject { device, has_index: device == Device::Cuda })
}

pub(super) fn may_name_one(value: &Value) -> bool {
    matches!(value.base(), Value::Str(_) | Value::Int(_))
        || value.payload::<DeviceObject>().is_some()
}

pub(crate) fn expect(value: &Value) -> Outcome<Device> {
    DeviceObject::named_by(value).map(|object| object.device)
}

natives!(
    const MEMBERS: Natives;

    fn __new__(_: &Vm, class: Rc<Class>, r#type: &Value, index: Option<i64>) -> Outcome {
        let mut object = DeviceObject::named_by(r#type)?;
        if let Some(index) = index {
            DeviceObject::named_by(&index.into())?;
            object.has_index = true;
        }
        Ok(Object::with_payload(class, object).into())
    }

    /// `'cpu'`, `'cuda'` or `'meta'`.
    #[property]
    fn r#type(_: &Vm, this: &DeviceObject) -> Outcome<&'static str> {
        Ok(this.kind())
    }

    /// 0 or `None`.
    #[property]
    fn index(_: &Vm, this: &DeviceObject) -> Outcome<Option<i64>> {
        Ok(this.has_index.then_some(0))
    }

    fn __eq__(_: &Vm, this: &DeviceObject, other: &Value) -> Outcome<bool> {
        Ok(other.payload() == Some(this))
    }

    fn __hash__(_: &Vm, this: &DeviceObject) -> Outcome<i64> {
        Ok(this.device as i64)
    }

    fn __str__(_: &Vm, this: &DeviceObject) -> Outcome<String> {
        Ok(format!("{}{}", this.kind(), if this.has_index { ":0" } else { "" }))
    }

    fn __repr__(_: &Vm, this: &DeviceObject) -> Outcome<String> {
        Ok(format!(
            "device(type='{}'{})",
            this.kind(),
            if this.has_index { ", index=0" } else { "" }
        ))
    }

    fn __deepcopy__(_: &Vm, this: Value, _memo: &Value) -> Outcome {
        Ok(this)
    }

    fn __enter__(vm: &Vm, this: Value) -> Outcome {
        let state = state(vm);
        state.outer_devices.borrow_mut().push(state.default_device.replace(Some(expect(&this)?)));
        Ok(this)
    }

    fn __exit__(vm: &Vm, _this: &DeviceObject, _details: millpond_python::Rest) -> Outcome<()> {
        let state = state(vm);
        state.default_device.set(state.outer_devices.borrow_mut().pop().flatten());
        Ok(())
    }
);

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// Sets where a new tensor that names no device goes. `with torch.device(…)` does so too.
    fn set_default_device(vm: &Vm, device: &Value) -> Outcome<()> {
        state(vm).default_device.set(device.given().map(expect).transpose()?);
        Ok(())
    }

    /// Where a new tensor that names no device goes.
    fn get_default_device(vm: &Vm) -> Outcome {
        Ok(value_of(vm, state(vm).default_device.get().unwrap_or(Device::Cpu)))
    }
);
