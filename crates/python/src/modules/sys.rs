//! `sys`. Its records, such as `version_info`, are in `lib/sys.py`.

use crate::embedder::{Library, Output};
use crate::fault::{Fault, Outcome};
use crate::native::{Members, NativeClass};
use crate::value::{Dict, Payload, Str, Value};
use crate::vm::Vm;
use crate::{exceptions, natives, ops, raise};

pub(super) const SYS: Library = Library::new()
    .members(&[constants, FUNCTIONS])
    .setup(add_state)
    .source(include_str!("../../lib/sys.py"));

fn constants(members: &mut Members) {
    members.constant("maxsize", i64::MAX);
    members.constant("maxunicode", u32::from(char::MAX));
    members.constant("byteorder", "little");
    members.constant("platform", "linux");
    members.constant("version", "3.11.7 (Millpond)");
}

fn add_state(vm: &Vm, globals: &Dict) -> Outcome<()> {
    globals.set("argv", Value::list(vm.host().arguments().into_iter().map(Value::from).collect()));
    globals.set("path", Value::list(vec!["".into()]));
    globals.set("modules", vm.modules().clone());
    for (name, output) in [("stdout", Output::Stdout), ("stderr", Output::Stderr)] {
        let stream = vm.object(Stream(output));
        globals.set(name, stream.clone());
        globals.set(&format!("__{name}__"), stream);
    }
    Ok(())
}

/// `sys.stdout` or `sys.stderr`.
pub(crate) struct Stream(pub Output);

static STREAM: NativeClass = NativeClass::new("_io", "TextIOWrapper", &[STREAM_MEMBERS]).partial();

impl Payload for Stream {
    fn class() -> &'static NativeClass {
        &STREAM
    }
}

natives!(
    const STREAM_MEMBERS: Natives;

    fn write(vm: &Vm, this: &Stream, #[positional] text: &Value) -> Outcome<usize> {
        let Value::Str(text) = text.base() else {
            return raise!(TypeError, "write() argument must be str, not {}", text.type_name());
        };
        vm.charge_text(text.len())?;
        vm.host().write(this.0, text).map(|()| text.length())
    }

    fn flush(_: &Vm, _this: &Stream) -> Outcome<()> {
        Ok(())
    }

    fn isatty(_: &Vm, _this: &Stream) -> Outcome<bool> {
        Ok(false)
    }

    #[property]
    fn encoding(_: &Vm, _this: &Stream) -> Outcome<&'static str> {
        Ok("utf-8")
    }

    #[property]
    fn name(_: &Vm, this: &Stream) -> Outcome<&'static str> {
        Ok(if this.0 == Output::Stdout { "<stdout>" } else { "<stderr>" })
    }
);

natives!(
    const FUNCTIONS: Natives;

    async fn exit(vm: &Vm, #[positional] status: Option<Value>) -> Outcome {
        let arguments = match status {
            Some(Value::Tuple(several)) => several.items.clone(),
            other => Vec::from_iter(other),
        };
        match ops::call(vm, vm.class(&exceptions::SystemExit).into(), arguments).await? {
            Value::Object(exception) => Err(Fault::raised(exception)),
            other => Ok(other),
        }
    }

    fn exception(vm: &Vm) -> Outcome {
        Ok(vm.handled_exception().map_or(Value::None, Value::from))
    }

    async fn exc_info(vm: &Vm) -> Outcome<(Value, Value, Value)> {
        let Some(exception) = vm.handled_exception() else {
            return Ok((Value::None, Value::None, Value::None));
        };
        let traceback = ops::attribute(vm, &exception.clone().into(), "__traceback__").await?;
        Ok((exception.class().into(), exception.into(), traceback))
    }

    fn _getframe(
        vm: &Vm,
        #[default(0)]
        #[positional]
        depth: i64,
    ) -> Outcome {
        let frame = depth.max(0).try_into().ok().and_then(|depth| ops::frame(vm, depth));
        frame.map_or_else(|| raise!(ValueError, "call stack is not deep enough"), Ok)
    }

    fn getrecursionlimit(vm: &Vm) -> Outcome<u32> {
        Ok(vm.recursion_limit())
    }

    /// A limit above 100,000 counts as that.
    fn setrecursionlimit(vm: &Vm, #[positional] limit: i64) -> Outcome<()> {
        if limit < 1 {
            return raise!(ValueError, "recursion limit must be greater or equal than 1");
        }
        vm.set_recursion_limit(limit.try_into().unwrap_or(u32::MAX));
        Ok(())
    }

    fn intern(_: &Vm, #[positional] string: Str) -> Outcome<Str> {
        Ok(string)
    }
);
