//! The methods of generators.

use super::exception;
use super::function::CodeObject;
use crate::fault::{Fault, Outcome};
use crate::value::{Generator, Str, Value};
use crate::vm::Vm;
use crate::{natives, ops, raise};
use std::rc::Rc;

natives!(
    pub(crate) const MEMBERS: Natives;

    fn __iter__(_: &Vm, this: Value) -> Outcome {
        Ok(this)
    }

    async fn __next__(vm: &Vm, this: &Rc<Generator>) -> Outcome {
        ops::resume(vm, this, Ok(Value::None)).await?.or_stop(vm)
    }

    async fn send(vm: &Vm, this: &Rc<Generator>, #[positional] value: Value) -> Outcome {
        ops::resume(vm, this, Ok(value)).await?.or_stop(vm)
    }

    async fn throw(
        vm: &Vm,
        this: &Rc<Generator>,
        error: Value,
        value: Option<Value>,
        #[positional] _traceback: Option<Value>,
    ) -> Outcome {
        // CPython hands the arguments on as they are. Here only an instance stays as it is.
        if let Some(inner @ Value::Object(_)) = ops::delegate(this)
            && !matches!(error, Value::Object(_))
            && crate::types::defines(vm, &inner, "throw")
        {
            let what = "Throwing a class into `yield from` over an object with its own `throw`";
            return Err(Fault::not_modelled(what, "Throw an instance."));
        }
        let kind = error.type_name();
        let error = match (error, value) {
            (Value::Class(class), Some(value)) if vm.type_of(&value).derives_from(&class) => value,
            (class @ Value::Class(_), Some(value)) => {
                let arguments =
                    if let Value::Tuple(all) = &value { all.items.clone() } else { vec![value] };
                ops::call(vm, class, arguments).await?
            }
            (error, _) => error,
        };
        let Some(error) = exception::instantiate(vm, error).await? else {
            return raise!(
                TypeError,
                "exceptions must be classes or instances deriving from BaseException, not {kind}"
            );
        };
        ops::resume(vm, this, Err(Fault::raised(error))).await?.or_stop(vm)
    }

    async fn close(vm: &Vm, this: &Rc<Generator>) -> Outcome<()> {
        ops::close_generator(vm, this).await
    }

    fn __repr__(_: &Vm, this: &Rc<Generator>) -> Outcome<String> {
        let address = super::address_text(&Value::Generator(this.clone()));
        Ok(format!("<generator object {} at {address}>", this.code.qualified_name))
    }

    #[property]
    fn __name__(_: &Vm, this: &Rc<Generator>) -> Outcome<Str> {
        Ok(this.code.name.clone())
    }

    #[property]
    fn __qualname__(_: &Vm, this: &Rc<Generator>) -> Outcome<Str> {
        Ok(this.code.qualified_name.clone())
    }

    #[property]
    fn gi_code(_: &Vm, this: &Rc<Generator>) -> Outcome<CodeObject> {
        Ok(CodeObject(this.code.clone()))
    }

    #[property]
    fn gi_running(_: &Vm, this: &Rc<Generator>) -> Outcome<bool> {
        Ok(this.is_running.get())
    }

    #[property]
    fn gi_suspended(_: &Vm, this: &Rc<Generator>) -> Outcome<bool> {
        Ok(this.frame.borrow().as_ref().is_some_and(|frame| frame.next > 0))
    }

    #[property]
    fn gi_yieldfrom(_: &Vm, this: &Rc<Generator>) -> Outcome<Option<Value>> {
        Ok(ops::delegate(this))
    }

    #[property]
    fn gi_frame(_: &Vm, this: &Rc<Generator>) -> Outcome<()> {
        if this.is_running.get() || this.frame.borrow().is_some() {
            return Err(Fault::not_modelled("The frame of a generator", "Use `gi_suspended`."));
        }
        Ok(())
    }
);
