"""Drawing indices by their weights."""

from case import FLOATS, Case, operators


@operators("multinomial")
def multinomial(case: Case, name: str) -> str:
    classes = case.size(empty=False, most=300000) + 2
    batch = (case.size(empty=False, most=64),) * case.chance(0.7)
    weights = case.tensor((*batch, classes), FLOATS, low=0.25)
    case.line("torch.manual_seed(5)")
    if case.on_gpu:
        case.line(f"{weights} = {weights} + 1")
    count = case.pick(1, 1, 3, min(classes, 5000))
    return case.call(f"torch.{name}", weights, count, replacement=True)
