//! The built-in functions that reach the caller's variables, or run text as code.

use super::function::CodeObject;
use crate::compile::code::{Code, CodeKind, Origin};
use crate::compile::{Unit, compile};
use crate::fault::{Fault, Outcome, Refusal};
use crate::value::{Dict, Function, Value};
use crate::vm::Vm;
use crate::{exception, import, natives, ops, raise};
use std::rc::Rc;

pub(super) fn current_globals(vm: &Vm) -> Rc<Dict> {
    vm.calls.borrow().last().map_or_else(Dict::new, |call| call.function.globals.clone())
}

/// The compiler has a frame share its variables only with a function that it calls by name.
pub(super) fn current_locals(vm: &Vm) -> Outcome {
    let kind = vm.calls.borrow().last().map(|call| call.function.code.kind);
    match vm.shared_locals.take() {
        Value::Unbound if kind == Some(CodeKind::Module) => Ok(current_globals(vm).into()),
        Value::Unbound => Err(Fault::not_modelled(
            "Reaching a function's variables indirectly",
            "Call `locals`, `vars`, `dir`, `eval` or `exec` by its own name.",
        )),
        locals => Ok(locals),
    }
}

fn compiled(vm: &Vm, file: &str, text: &str, unit: Unit) -> Outcome<Rc<Code>> {
    vm.charge(200 + 8 * text.len() as u64)?;
    // The parser recurses, and the stack may have little left.
    let _room: Vec<_> = (0..text.len().min(100)).map(|_| vm.nest()).collect::<Outcome<_>>()?;
    let text = if unit == Unit::Expression { text.trim() } else { text };
    compile(file, text, Origin::Generated, unit).map_err(|mut fault| {
        let line = fault.0.stack.pop().map_or(1, |place| place.line());
        match (fault.refusal(), fault.message()) {
            (Some(Refusal::Syntax), Some(message)) => {
                exception!(SyntaxError, "{message} ({file}, line {line})")
            }
            _ => fault,
        }
    })
}

async fn evaluate(
    vm: &Vm,
    source: &Value,
    unit: Unit,
    globals: Option<Rc<Dict>>,
    locals: Option<Value>,
) -> Outcome {
    let locals = match (locals, &globals) {
        (Some(locals), _) => locals,
        (None, Some(globals)) => globals.clone().into(),
        (None, None) => current_locals(vm)?,
    };
    let globals = globals.unwrap_or_else(|| current_globals(vm));
    if globals.get("__builtins__").is_none() {
        globals.set("__builtins__", vm.builtins.clone());
    }
    let code = match (source.payload(), source.str()) {
        (Some(CodeObject(code)), _) if code.kind == CodeKind::Snippet => code.clone(),
        (Some(_), _) => return Err(Fault::not_modelled("Running a function's code", "Call it.")),
        (_, Ok(text)) => compiled(vm, "<string>", text, unit)?,
        _ if let Some(bytes) = crate::types::bytes_of(source) => {
            compiled(vm, "<string>", &String::from_utf8_lossy(&bytes), unit)?
        }
        _ => {
            let name = if unit == Unit::Expression { "eval" } else { "exec" };
            return raise!(TypeError, "{name}() arg 1 must be a string, bytes or code object");
        }
    };
    ops::call(vm, Value::Function(Rc::new(Function::new(code, globals))), [locals]).await
}

natives!(
    pub(crate) const FUNCTIONS: Natives;

    fn globals(vm: &Vm) -> Outcome<Rc<Dict>> {
        Ok(current_globals(vm))
    }

    fn locals(vm: &Vm) -> Outcome {
        current_locals(vm)
    }

    async fn eval(
        vm: &Vm,
        source: &Value,
        globals: Option<Rc<Dict>>,
        #[positional] locals: Option<Value>,
    ) -> Outcome {
        evaluate(vm, source, Unit::Expression, globals, locals).await
    }

    async fn exec(
        vm: &Vm,
        source: &Value,
        globals: Option<Rc<Dict>>,
        #[positional] locals: Option<Value>,
    ) -> Outcome<()> {
        evaluate(vm, source, Unit::Statements, globals, locals).await.map(drop)
    }

    fn compile(vm: &Vm, source: &str, filename: &str, mode: &str) -> Outcome<CodeObject> {
        let unit = match mode {
            "exec" => Unit::Statements,
            "eval" => Unit::Expression,
            "single" => return Err(Fault::not_modelled("The mode `single`", "Use `exec`.")),
            _ => return raise!(ValueError, "compile() mode must be 'exec', 'eval' or 'single'"),
        };
        compiled(vm, filename, source, unit).map(CodeObject)
    }

    async fn __import__(
        vm: &Vm,
        name: &str,
        globals: Option<Rc<Dict>>,
        _locals: Option<&Value>,
        #[default(false)] fromlist: bool,
        #[default(0)] level: i64,
    ) -> Outcome {
        let path = ".".repeat(level.clamp(0, 1_000) as usize) + name;
        let globals = globals.unwrap_or_else(|| current_globals(vm));
        let module = import::import_relative(vm, &path, &globals).await?;
        match name.split_once('.') {
            Some((root, _)) if !fromlist && level == 0 => ops::import(vm, root).await,
            _ => Ok(module),
        }
    }
);
