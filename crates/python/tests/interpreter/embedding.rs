//! Native functions and classes, and what an embedder hears.

use crate::harness::Bench;
use millpond_python::*;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Says when it is named and when it dies.
struct Probe {
    vm: Rc<Vm>,
    held: Rc<RefCell<Value>>,
    named_at: Cell<u32>,
}

static PROBE: NativeClass =
    NativeClass::new("kit", "Probe", &[PROBE_MEMBERS]).with_dict().partial();

impl Probe {
    fn say(&self, text: String) {
        self.vm.embedder::<Bench>().output.borrow_mut().push_str(&(text + "\n"));
    }
}

impl Payload for Probe {
    fn class() -> &'static NativeClass {
        &PROBE
    }

    fn traverse(&self, visitor: &mut Visitor<'_>) {
        visitor.shared(&self.held, |held, visitor| visitor.value(&held.borrow()));
    }

    fn clear(&self) {
        self.held.take();
    }

    fn named(&self, naming: &Naming<'_>) {
        if naming.depth() < self.named_at.get() {
            self.named_at.set(naming.depth());
            self.say(format!("named {}", naming.text()));
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.say(format!("freed on line {}", self.vm.line()));
    }
}

natives!(
    const PROBE_MEMBERS: Natives;

    fn __new__(vm: &Vm, class: Rc<Class>) -> Outcome {
        let probe = Probe { vm: vm.shared(), held: Rc::default(), named_at: Cell::new(u32::MAX) };
        Ok(Object::with_payload(class, probe).into())
    }

    #[property]
    fn held(_: &Vm, this: &Probe) -> Outcome<Option<Value>> {
        Ok(this.held.borrow().given().cloned())
    }

    #[setter]
    fn held(_: &Vm, this: &Probe, value: Value) -> Outcome<()> {
        this.held.replace(value);
        Ok(())
    }
);

natives!(
    const FUNCTIONS: Natives;

    /// Repeats a text.
    fn repeat(
        _: &Vm,
        text: &str,
        #[default(2)] times: i64,
        #[keyword] end: Option<&str>,
    ) -> Outcome<String> {
        Ok(text.repeat(times as usize) + end.unwrap_or(""))
    }

    fn unknown(_: &Vm) -> Outcome {
        Ok(Value::Unknown(Unknown::Float))
    }
);

fn closures(members: &mut Members) {
    members.add(Native::closure("count", |_, arguments| {
        Ok(Value::tuple(vec![arguments.positional.len().into(), Value::record(arguments.keywords)]))
    }));
}

static KIT: Library = Library::new()
    .members(&[FUNCTIONS, closures])
    .classes(&[&PROBE])
    .source("def make():\n    inner = Probe()\n    spare = Probe()\n    return inner\n");

fn bench() -> Bench {
    Bench::default().with_library("kit", KIT)
}

#[test]
fn arguments_reach_typed_parameters() {
    let source = "
from kit import *
class Three:
    def __index__(self): return 3
class Word(str): pass
print(repeat('a'), repeat(Word('b'), Three()), repeat(times=1, text='c', end='!'), count(1, 2, k=3))
for arguments in ('', '1', '\"a\", 1, \"!\"', '\"a\", x=1'):
    try: eval(f'repeat({arguments})')
    except TypeError: print('TypeError')";
    let expected = "aa bbb c! (2, {'k': 3})\n".to_owned() + &"TypeError\n".repeat(4);
    assert_eq!(bench().run(source).printed(), expected);
}

#[test]
fn natives_can_be_listed_without_a_run() {
    let Some(Value::Native(repeat)) = Members::of_module("kit", &KIT).entries().get("repeat")
    else {
        panic!("it is listed");
    };
    assert_eq!(repeat.signature(), "text, times=2, *, end=None");
    assert_eq!((repeat.path().as_str(), repeat.doc()), ("kit.repeat", "Repeats a text."));
}

#[test]
fn payloads_are_named_by_the_users_variables_and_freed_on_the_users_lines() {
    let source = "import kit
def build():
    local = kit.make()
    return local
items = [build()]
items.append(kit.Probe())
items.pop()";
    let expected =
        ["freed on line 3", "named local", "named items[0]", "named items[1]", "freed on line 7"];
    assert_eq!(Vec::from_iter(bench().run(source).printed().lines()), expected);
}

#[test]
fn the_collector_sees_through_a_payload() {
    let source = "import gc, kit
class Sub(kit.Probe): pass
p = Sub()
p.held = lambda p=p: 0
gc.collect()
del p
gc.collect()";
    assert_eq!(bench().run(source).printed(), "named p\nfreed on line 7\n");
}

#[test]
fn a_partial_class_refuses_only_public_names() {
    let source =
        "import kit\np = kit.Probe()\ntry:\n    p._own\nexcept AttributeError:\n    p.helt";
    let problem = bench().run(source).problem();
    assert_eq!(problem.line, 6);
    assert!(problem.message.starts_with("`Probe.helt` is not modelled."));
}

#[test]
fn an_unknown_number_stays_unknown_until_it_decides() {
    let source = "import kit, math
x = kit.unknown()
print(x, -x * 2 + 1, x < 1, not x, f'{x:.3f}', '%d' % x, round(x, 2), int(x), [x])
print(math.exp(x), abs(x), float(x), min(x, 1), max([1, x]), sum([x, 1]), x == x)
print(isinstance(x, float), type(int(x)).__name__, type(x > 0).__name__)
print('taken' if x > 0 else 'not taken')
print('abc'[int(x)], list(range(int(x))))";
    let ending = bench().run(source);
    assert_eq!(ending.assumed, [6, 7, 7]);
    let expected = "? ? ? ? ? ? ? ? [?]\n? ? ? ? ? ? ?\nTrue int bool\nnot taken\na []\n";
    assert_eq!(ending.printed(), expected);
}
