//! The native half of `saved_tensors_hooks` and of checkpointing.

use super::context;
use super::gradients::{Program, carried};
use super::object::{TensorObject, wrap};
use crate::session::{OrRaise, Simulated};
use millpond_python::{
    Class, NativeClass, Object, Outcome, Payload, Value, Vm, natives, ops, raise,
};
use millpond_tensor::autograd::{Packer, SavedTensor, SavingHooks};
use std::rc::Rc;

fn packer(vm: &Vm, hook: Value) -> Packer {
    let vm = vm.weak();
    Box::new(move |tensor| {
        let vm = vm.upgrade().expect("operators run only while the interpreter does");
        let call = ops::call(&vm, hook.clone(), [wrap(&vm, tensor)]);
        let packed = vm.simulation().at_once("a pack hook", call)?.map_err(carried)?;
        Ok(Rc::new(packed))
    })
}

natives!(
    pub(super) const INTERNALS: Natives;

    fn _push_saving_hooks(vm: &Vm, pack: Value, unpack: Value) -> Outcome<()> {
        let thread = context(vm).thread();
        let outer = thread.borrow_mut().saving_hooks.take();
        let hooks = SavingHooks { pack: packer(vm, pack), unpack: Rc::new(unpack), outer };
        thread.borrow_mut().saving_hooks = Some(Rc::new(hooks));
        Ok(())
    }

    fn _pop_saving_hooks(vm: &Vm) -> Outcome<()> {
        let thread = context(vm).thread();
        let Some(hooks) = thread.borrow_mut().saving_hooks.take() else {
            return raise!(RuntimeError, "no saved tensors hooks are in force");
        };
        thread.borrow_mut().saving_hooks.clone_from(&hooks.outer);
        Ok(())
    }

    fn _current_graph_task_id(vm: &Vm) -> Outcome<i64> {
        Ok(context(vm).thread().borrow().pass.map_or(-1, |pass| pass.number as i64))
    }

    fn _is_checkpoint_valid(vm: &Vm) -> Outcome<bool> {
        Ok(context(vm).thread().borrow().pass.is_none_or(|pass| pass.is_for_all_leaves))
    }
);

pub(super) struct SavedObject(SavedTensor);

pub(super) static SAVED_TENSOR: NativeClass =
    NativeClass::new("torch._C", "_SavedTensor", &[MEMBERS]);

impl Payload for SavedObject {
    fn class() -> &'static NativeClass {
        &SAVED_TENSOR
    }
}

natives!(
    const MEMBERS: Natives;

    fn __new__(_: &Vm, class: Rc<Class>, tensor: &TensorObject) -> Outcome {
        let saved = SavedTensor::new(tensor.0.clone()).or_raise()?;
        Ok(Object::with_payload(class, SavedObject(saved)).into())
    }

    async fn unpack(vm: &Vm, this: &SavedObject) -> Outcome {
        Ok(wrap(vm, this.0.unpack(&Program(vm)).await.or_raise()?))
    }
);
