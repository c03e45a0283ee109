"""Runs under the oracle's Python. Each line read is a program in JSON, and gets a line in reply."""

import contextlib
import dataclasses
import gc
import io
import json
import os
import re
import signal
import sys
import warnings
from typing import Any

import torch
from traces import Outcome, describe_error, events_of

FILENAME = "<case>"
SECONDS_FOR_A_PROGRAM = 300
OPERATOR = re.compile(
    r"at::_ops::(\w+)::call|torch::autograd::(?:generated::)?(\w+)::apply\("
    r"|allocate(CUDABlasWorkspace)"
)


def origin(frames: list[dict[str, Any]]) -> str:
    """The program's line, and the operators at work from the outermost in."""
    line = next((f"line {f['line']}" for f in frames if f["filename"] == FILENAME), "-")
    matches = (OPERATOR.search(frame["name"]) for frame in reversed(frames))
    names = (next(filter(None, match.groups())) for match in matches if match)
    return f"{line:8} {' > '.join(dict.fromkeys(names))}"


def level_node_numbers() -> None:
    """Autograd's thread numbers its nodes apart from ours. In a new process both start level."""
    leaf = torch.zeros((), device="cuda", requires_grad=True)
    reached = [torch.autograd._get_sequence_nr()]

    def catch_up(_: object = None) -> None:
        with torch.enable_grad():
            while torch.autograd._get_sequence_nr() < max(reached):
                leaf.view(())
        reached.append(torch.autograd._get_sequence_nr())

    with leaf.register_hook(catch_up):
        leaf.backward()
    catch_up()


def start_afresh() -> None:
    torch.cuda.memory._record_memory_history(None)
    torch.set_grad_enabled(True)
    torch.cuda.set_per_process_memory_fraction(1.0)
    level_node_numbers()
    gc.collect()
    gc.freeze()  # or each collection would walk every module that PyTorch has loaded
    torch.cuda.set_stream(torch.cuda.default_stream())
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.reset_accumulated_memory_stats()
    torch.set_default_dtype(torch.float32)


def run(program: str) -> Outcome:
    torch.cuda.memory._record_memory_history(stacks="all", max_entries=10**8, clear_history=True)
    outcome = Outcome()
    variables = {"__name__": "__main__"}
    with contextlib.redirect_stdout(io.StringIO()) as stdout:
        try:
            exec(compile(program, FILENAME, "exec"), variables)  # noqa: S102
        except Exception as error:  # noqa: BLE001
            outcome.error = describe_error(type(error).__name__, str(error))
    outcome.stdout = stdout.getvalue()
    for event, frames in events_of(torch.cuda.memory._snapshot()):
        outcome.events.append(event)
        outcome.origins.append(origin(frames))
    return outcome


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what C++ prints must not get into a reply
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.cuda.init()
    gc.disable()  # cycles die at gc.collect() only, so that a run repeats
    print("ready", file=replies, flush=True)
    for line in sys.stdin:
        signal.alarm(SECONDS_FOR_A_PROGRAM)
        outcome = run(json.loads(line))
        start_afresh()
        signal.alarm(0)
        # Memory that outlives a program would move the next one's blocks.
        reusable = torch.cuda.memory_reserved() == 0
        print(json.dumps([dataclasses.asdict(outcome), reusable]), file=replies, flush=True)
    os._exit(0)


if __name__ == "__main__":
    main()
