//! Endless programs, and deep ones.

use crate::harness::Bench;
use millpond_python::{ProblemKind, Refusal};

#[test]
fn an_endless_loop_is_blamed_on_its_own_line() {
    let helper = "def work():\n    for i in range(50):\n        x = i * i\n";
    for (program, line) in [
        ("while True:\n    work()", 4),
        ("for epoch in range(3):\n    n = 1\n    while n:\n        work()", 6),
        ("def spin():\n    while True:\n        pass\nfor _ in 'ab':\n    spin()", 5),
        ("try:\n    while 1:\n        max([1], key=lambda _: work())\nexcept:\n    pass", 5),
    ] {
        // Wherever in the loop the budget happens to end.
        for steps in 5_000..5_005 {
            let problem = Bench::new(steps).run(&format!("{helper}{program}")).problem();
            assert_eq!(
                (problem.kind, problem.line),
                (ProblemKind::Refused(Refusal::StepLimit), line)
            );
        }
    }
}

#[test]
fn work_inside_built_in_functions_is_counted() {
    for program in ["sum(range(10**12))", "list(iter(int, 1))", "0.5 in iter(range(10**12))"] {
        let problem = Bench::new(10_000).run(program).problem();
        assert_eq!(problem.kind, ProblemKind::Refused(Refusal::StepLimit), "{program}");
    }
}

#[test]
fn calls_between_python_functions_take_none_of_the_real_stack() {
    let source = "
class Module:
    def __init__(self, depth):
        self.parts = {'inner': Module(depth - 1) if depth else None}
    def __getattr__(self, name):
        return self.parts[name]
    def __call__(self, *args):
        return self.forward(*args)
    def __getitem__(self, x):
        return self.inner(x)
    def forward(self, x):
        return self[x + self.step] if self.inner else x
    @property
    def step(self):
        return 1
print(Module(300)(0))";
    assert_eq!(Bench::default().run(source).printed(), "300\n");
}

#[test]
fn recursion_through_native_code_stops_before_the_stack_does() {
    let class = |method: &str| format!("class A:\n    def {method}\n");
    let nested = "x = y = ()\nfor _ in range(9999):\n    x = (x,)\n    y = (y,)\n";
    for program in [
        class("__add__(a, b): return a + b") + "A() + 1",
        class("__eq__(a, b): return [a] == [1]") + "A() == 1",
        class("__str__(a): return '%s' % a") + "f'{A()}'",
        class("__hash__(a): return len({a: 1})") + "{A()}",
        class("__new__(a): return A()") + "A()",
        class("__iter__(a): yield from sorted(a)") + "[*A()]",
        class("__init_subclass__(a): type('B', (A,), {})") + "class B(A): pass",
        class("f(): pass") + "A.__call__ = A()\nA()()",
        "def f(): eval('f()')\nf()".to_owned(),
        format!("{nested}x == y"),
        format!("{nested}hash(x)"),
        format!("{nested}repr(x)"),
        format!("{nested}isinstance(1, x)"),
        "x = iter([1])\nfor _ in range(9999): x = map(abs, x)\nnext(x)".to_owned(),
    ] {
        let problem = Bench::default().run(&program).problem();
        assert_eq!(problem.kind, ProblemKind::Exception("RecursionError".to_owned()), "{program}");
    }
}
