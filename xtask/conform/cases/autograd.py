"""Autograd itself: random graphs with hooks, changes in place and streams, run in every way."""

from case import Case, Mode, Variable, operators

FUNCTIONS = """\
class Square(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x
    @staticmethod
    def backward(ctx, grad):
        return 2 * ctx.saved_tensors[0] * grad
class Both(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, y, scale):
        ctx.scale = scale
        ctx.sign = x.sign()
        return x * scale, x + y
    @staticmethod
    def backward(ctx, first, second):
        print(ctx.needs_input_grad)
        return first * ctx.scale + second, second, None
class Same(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x
    @staticmethod
    def backward(ctx, grad):
        return grad
class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.mark_dirty(x)
        return x.mul_(2)
    @staticmethod
    def backward(ctx, grad):
        return grad * 2"""

# Each gives a square matrix from earlier ones.
PLAIN = (
    *("{a} + {b}", "{a} * {b}", "{a} - {b}", "{a} * 0.5", "{a}.sin()", "{a}.tanh()"),
    *("{a}.t()", "{a}.clone()", "{a}.view_as({a})", "{a} + {b}[0]", "{a} * {b}.sum()"),
    *("{a}.detach() * {b}", "({a} @ {b}).sigmoid()", "{a}.double().float()"),
)
CUSTOM = (
    *("Square.apply({a}).tanh()", "Both.apply({a}, {b}, 0.5)[0]", "Same.apply({a})"),
    *("torch.mul(*Both.apply({a}, {b}, 0.25))", "Double.apply({a} + 1)"),
)
CHANGES = (
    *("{a}.mul_(0.5)", "{a}.add_({b} * 1)", "{a}[0].mul_({b}[1] * 1)", "{a}[1:].zero_()"),
    *("{a}.t()[0].sin_()", "{a}[:, 0] = {b}[0] * 2", "{a}.copy_({b} * 1)", "{a}.relu_()"),
    *("{a}.detach().add_(1)", "{a}.data.add_(1)", "with torch.no_grad(): {a}.add_(1)"),
)
HOOKS = (
    "{a}.register_hook(lambda grad: grad * 2)",
    "{a}.register_hook(lambda grad: show('hook', grad))",
    "{a}.register_hook(kept.append)",
    "{a}.register_hook(lambda grad: grad + 1).remove()",
    "{a}.retain_grad()",
    "{leaf}.register_post_accumulate_grad_hook(lambda leaf: show('accumulated', leaf.grad))",
)


class Graph:
    def __init__(self, case: Case) -> None:
        self.case = case
        side = case.size(empty=False, most=1024) + 1
        self.leaves: list[Variable] = [
            case.tensor((side, side), "float32", grad=True, low=-1, high=1) for _ in range(2)
        ]
        self.nodes = [case.let(f"{leaf} * 1") for leaf in self.leaves]
        case.line("kept = []")

    def filled(self, templates: tuple[str, ...], *, leaves: bool = True) -> str:
        known = self.nodes + [leaf.name for leaf in self.leaves if leaves]
        pick = self.case.pick
        return pick(*templates).format(a=pick(*known), b=pick(*known), leaf=pick(*self.leaves))

    def grow(self, templates: tuple[str, ...] = PLAIN, count: int = 5) -> None:
        for _ in range(count):
            self.nodes.append(self.case.let(self.filled(templates)))

    def loss(self) -> str:
        """Makes the loss, and lets go of some of what led to it."""
        loss = self.case.let(f"({' + '.join(self.nodes[-3:])}).{self.case.pick('sum', 'mean')}()")
        for node in self.nodes[2:]:
            if self.case.chance(0.5):
                self.case.line(f"del {node}")
                self.nodes.remove(node)
        return loss


@operators("backward")
def twice(case: Case, _: str) -> str:
    graph = Graph(case)
    graph.grow(count=7)
    loss = graph.loss()
    inputs = f"[{case.pick(*graph.leaves, *graph.nodes)}]"
    case.line(case.call(f"{loss}.backward", f"retain_graph={case.chance(0.85)}", inputs=inputs))
    return loss


@operators("grad")
def gradients(case: Case, _: str) -> str:
    graph = Graph(case)
    graph.grow()
    loss = graph.loss()
    inputs = f"[{graph.leaves[0]}, {case.pick(graph.leaves[1].name, *graph.nodes)}]"
    unused = case.pick("allow_unused=True", "allow_unused=True", "materialize_grads=True", "")
    return f"torch.autograd.grad({loss}, {inputs}, create_graph={case.chance(0.6)}, {unused})"


@operators("create_graph")
def second_order(case: Case, _: str) -> str:
    graph = Graph(case)
    graph.grow()
    loss = graph.loss()
    case.line(f"{loss}.backward(create_graph=True)")
    case.line(f"{loss}.backward(create_graph={case.chance(0.5)}, retain_graph=True)")
    return f"[leaf.grad for leaf in {graph.leaves}]"


@operators("hooks")
def hooks(case: Case, _: str) -> str:
    graph = Graph(case)
    graph.grow()
    for _hook in range(3):
        case.line(graph.filled(HOOKS))
    loss = graph.loss()
    case.line(f"{loss}.backward(retain_graph=True)")
    case.shown += [f"{node}.grad if {node}.retains_grad else None" for node in graph.nodes]
    return loss


@operators("Function")
def functions(case: Case, _: str) -> str:
    case.line(FUNCTIONS)
    graph = Graph(case)
    graph.grow(CUSTOM + PLAIN[:4])
    case.shown.append(f"[{', '.join(graph.nodes[:2])}]")
    return f"{graph.loss()}, {graph.nodes[-1]}"


@operators("in_place")
def in_place(case: Case, _: str) -> str:
    graph = Graph(case)
    for _turn in range(3):
        case.line(graph.filled(CHANGES, leaves=case.chance(0.1)))
        graph.grow(count=1)
    return f"{graph.loss()}, {graph.nodes}".replace("'", "")


@operators("modes")
def modes(case: Case, _: str) -> str:
    graph = Graph(case)
    for mode in case.random.choices(("no_grad()", "inference_mode()", "enable_grad()"), k=2):
        case.line(f"with torch.{mode}:\n    made = {graph.filled(PLAIN)}")
        graph.nodes.append(case.let("made"))
        case.line(f"show('made', made)\n{graph.filled(('pass', 'pass', 'made.add_({a} * 1)'))}")
        graph.grow(count=1)
    return graph.loss()


@operators("streams", only=Mode.MEMORY)
def streams(case: Case, _: str) -> str:
    # A null GPU's events complete at once, so a block that crossed streams is free at once.
    case.line("import os\nos.environ['CUDA_LAUNCH_BLOCKING'] = '1'")
    graph = Graph(case)
    case.line("main = torch.cuda.current_stream()\nside = torch.cuda.Stream()")
    for _turn in range(2):
        case.line("side.wait_stream(main)\ntorch.cuda.set_stream(side)")
        graph.grow(count=2)
        case.line("main.wait_stream(side)\ntorch.cuda.set_stream(main)")
        graph.grow(count=1)
    return case.let(f"({' + '.join(graph.nodes)}).sum()")


ODDMENTS = (
    "[repr(torch.finfo(t)) for t in (torch.half, torch.bfloat16, torch.float, torch.cdouble)]",
    "[repr(torch.iinfo(t)) for t in (torch.uint8, torch.int8, torch.long)]",
    "torch.LongTensor([1, 2]), torch.FloatTensor(2, 3).zero_(), torch.BoolTensor()",
    "isinstance({a}, torch.FloatTensor), {a}.type(torch.DoubleTensor), {a}.type(torch.int8)",
    "{a}.type('torch.HalfTensor'), torch.typename({a}), torch.autograd.Variable({a})",
    "copy.deepcopy([{a}, {a}.detach()[1:], {a}.detach().t()])",
    "copy.deepcopy({a} * 2)",
)


@operators("extras")
def extras(case: Case, _: str) -> str:
    case.line("import copy")
    source = case.tensor((3, case.size()), "float32")
    return f"[{', '.join(case.random.sample(ODDMENTS, 2))}]".format(a=source)
