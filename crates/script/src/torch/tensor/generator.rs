//! `torch.Generator`, and seeding.

use super::{context, device};
use millpond_python::{
    Class, Handle, NativeClass, Object, Outcome, Payload, Value, Vm, natives, ops, raise,
};
use millpond_tensor::Device;
use millpond_tensor::operators::random::Generator;
use std::rc::Rc;

pub(super) struct GeneratorObject(Rc<Generator>);

pub(super) static GENERATOR: NativeClass = NativeClass::new("torch", "Generator", &[MEMBERS])
    .doc("A stream of random numbers of its own, for `generator=`.")
    .partial();

impl Payload for GeneratorObject {
    fn class() -> &'static NativeClass {
        &GENERATOR
    }
}

pub(super) fn generator_in(value: &Value) -> Option<Rc<Generator>> {
    value.payload::<GeneratorObject>().map(|object| object.0.clone())
}

/// A negative seed wraps round.
async fn seed_of(vm: &Vm, seed: &Value) -> Outcome<u64> {
    match seed {
        Value::BigInt(big) => match u64::try_from(&**big).ok() {
            Some(seed) => Ok(seed),
            None => raise!(ValueError, "Overflow when unpacking long long"),
        },
        _ => Ok(ops::index(vm, seed).await? as u64),
    }
}

natives!(
    const MEMBERS: Natives;

    fn __new__(_: &Vm, class: Rc<Class>, device: Option<&Value>) -> Outcome {
        let device = device.map_or(Ok(Device::Cpu), device::expect)?;
        Ok(Object::with_payload(class, GeneratorObject(Generator::new(device))).into())
    }

    /// Restarts its numbers, and gives the generator.
    async fn manual_seed(vm: &Vm, this: Handle<GeneratorObject>, seed: &Value) -> Outcome {
        this.0.manual_seed(seed_of(vm, seed).await?);
        Ok(this.value())
    }

    /// Its latest seed.
    fn initial_seed(_: &Vm, this: &GeneratorObject) -> Outcome<u64> {
        Ok(this.0.initial_seed())
    }

    /// The device that it serves.
    #[property]
    fn device(vm: &Vm, this: &GeneratorObject) -> Outcome {
        Ok(device::value_of(vm, this.0.device()))
    }
);

natives!(
    pub(super) const FUNCTIONS: Natives;

    /// Restarts the random numbers. The CPU's are PyTorch's; the device's repeat, but are not.
    async fn manual_seed(vm: &Vm, seed: &Value) -> Outcome<GeneratorObject> {
        let seed = seed_of(vm, seed).await?;
        let [cpu, cuda] =
            [Device::Cpu, Device::Cuda].map(|device| Generator::default_for(&context(vm), device));
        cpu.manual_seed(seed);
        cuda.manual_seed(seed);
        Ok(GeneratorObject(cpu))
    }

    /// The latest seed of the CPU's generator.
    fn initial_seed(vm: &Vm) -> Outcome<u64> {
        Ok(Generator::default_for(&context(vm), Device::Cpu).initial_seed())
    }
);

natives!(
    pub(crate) const CUDA_FUNCTIONS: Natives;

    /// Restarts the device's random numbers.
    #[alias("manual_seed_all")]
    async fn manual_seed(vm: &Vm, seed: &Value) -> Outcome<()> {
        Generator::default_for(&context(vm), Device::Cuda).manual_seed(seed_of(vm, seed).await?);
        Ok(())
    }
);
