//! `torch.linalg`: PyTorch's functions and errors, around the solver.

use super::classes::return_type;
use super::elementwise::{broadcast_shape, expanded, mixed_devices};
use super::prelude::*;
use super::tensor::{Tensor, scalar_type};
use super::transfer::copy_into;
use crate::session::LIN_ALG_ERROR;
use millpond_core::linalg::{InverseError, Job, Problem};
use millpond_gpu_sim::{DType, Singular, SolveTask};
use millpond_python::NativeClass;

return_type!(INV_EX, "linalg_inv_ex", "inverse", "info");
return_type!(SOLVE_EX, "linalg_solve_ex", "result", "info");
return_type!(LU, "linalg_lu_factor", "LU", "pivots");
return_type!(LU_EX, "linalg_lu_factor_ex", "LU", "pivots", "info");

pub(super) const ENTRIES: &[Entry] = &[
    waiting(
        "torch.linalg: inv; torch Tensor: inverse",
        "A",
        "Inverts each matrix. It waits to learn whether one was singular, and then raises `LinAlgError`.",
        |vm, a| Box::pin(invert(vm, a)),
    ),
    waiting(
        "torch.linalg: inv_ex",
        "A, *, check_errors=False",
        "Gives the inverses and `info` without waiting. An `info` of k means that pivot k was zero.",
        |vm, a| Box::pin(invert(vm, a)),
    ),
    waiting(
        "torch.linalg: solve",
        "A, B, *, left=True",
        "X such that `A @ X` is `B`. It waits, as `inv` does. `left=False` is not modelled.",
        |vm, a| Box::pin(solve(vm, a)),
    ),
    waiting(
        "torch.linalg: solve_ex",
        "A, B, *, left=True, check_errors=False",
        "X and `info`, without waiting.",
        |vm, a| Box::pin(solve(vm, a)),
    ),
    waiting(
        "torch.linalg: lu_factor",
        "A, *, pivot=True",
        "L and U in one matrix, and the row, from 1, that each row was swapped with. It waits, as `inv` does. `pivot=False` is not modelled.",
        |vm, a| Box::pin(factor(vm, a)),
    ),
    waiting(
        "torch.linalg: lu_factor_ex",
        "A, *, pivot=True, check_errors=False",
        "The factors, the pivots and `info`, without waiting.",
        |vm, a| Box::pin(factor(vm, a)),
    ),
    waiting(
        "millpond: matrix_inverse",
        "input, adjoint=False",
        "TensorFlow's operator, with its messages. With `adjoint`, it inverts the conjugate transpose.",
        |vm, a| Box::pin(matrix_inverse(vm, a)),
    ),
];

fn check_type(function: &str, dtype: DType) -> Outcome<()> {
    let name = scalar_type(dtype);
    match dtype {
        DType::F32 | DType::F64 | DType::C64 | DType::C128 => Ok(()),
        DType::F16 | DType::BF16 => {
            raise!(RuntimeError, "{function}: Low precision dtypes not supported. Got {name}")
        }
        _ => raise!(
            RuntimeError,
            "{function}: Expected a floating point or complex tensor as input. Got {name}"
        ),
    }
}

fn problem_of(function: &str, job: Job, input: &Tensor) -> Outcome<Problem> {
    match Problem::new(job, &input.view.shape, input.view.dtype.size()) {
        Ok(problem) => check_type(function, input.view.dtype).map(|()| problem),
        Err(InverseError::NotSquare(..)) if job == Job::Factor => Err(Fault::not_modelled(
            "The LU of a matrix that is not square",
            "The solver takes square ones.",
        )),
        Err(InverseError::NotSquare(rows, columns)) => raise!(
            RuntimeError,
            "{function}: A must be batches of square matrices, but they are {rows} by {columns} matrices"
        ),
        Err(_) => {
            raise!(RuntimeError, "{function}: The input tensor A must have at least 2 dimensions.")
        }
    }
}

/// Runs one of PyTorch's functions. `complaint` words the error, given the zero pivot. Gives `info` for an `_ex` form.
async fn run(
    vm: &Vm,
    a: &Args,
    mut task: SolveTask<'_>,
    complaint: fn(i32) -> String,
) -> Outcome<Option<Value>> {
    let (name, batch) = (task.name, &task.input.shape[..task.input.shape.len() - 2]);
    let (is_batch, is_ex) = (!batch.is_empty(), name.ends_with("_ex"));
    let info = is_ex
        .then(|| {
            vm.new_tensor(
                batch,
                DType::I32,
                if task.out.buffer.place == millpond_gpu_sim::Place::Device {
                    task.out.buffer.place
                } else {
                    millpond_gpu_sim::Place::Pageable
                },
                "info",
            )
        })
        .transpose()?;
    let prefix = if task.problem.job == Job::Inverse { "" } else { "torch." };
    let waits = !is_ex || a["check_errors"].flag();
    task.info = info.as_ref().map(|info| info.view.clone());
    if let Some(Singular { matrix, pivot }) =
        vm.simulation().solve(&task, waits).await.or_raise()?
    {
        let which = if is_batch { format!(" (Batch element {matrix}):") } else { String::new() };
        return Err(Fault::new(
            &LIN_ALG_ERROR,
            format!("{prefix}linalg.{name}:{which} {}", complaint(pivot)),
        ));
    }
    Ok(info.map(Value::from))
}

fn task<'a>(name: &'a str, problem: Problem, input: &Tensor, out: &Tensor) -> SolveTask<'a> {
    SolveTask::new(name, problem, input.view.clone(), out.view.clone())
}

fn with_info(vm: &Vm, result: Tensor, info: Option<Value>, kind: &'static NativeClass) -> Value {
    match info {
        Some(info) => vm.named_tuple(kind, vec![result.into(), info]),
        None => result.into(),
    }
}

async fn invert(vm: &Vm, a: &Args) -> Outcome {
    let (input, name) = (a[0].tensor()?, if a.name() == "inv_ex" { "inv_ex" } else { "inv" });
    let problem = problem_of("linalg.inv", Job::Inverse, input)?;
    let out = vm.new_tensor(&input.view.shape, input.view.dtype, input.home(), "inv")?;
    let complaint = |pivot| {
        format!(
            "The diagonal element {pivot} is zero, the inversion could not be completed because the input matrix is singular."
        )
    };
    let info = run(vm, a, task(name, problem, input, &out), complaint).await?;
    Ok(with_info(vm, out, info, &INV_EX))
}

async fn factor(vm: &Vm, a: &Args) -> Outcome {
    if a["pivot"].given().is_some_and(|pivot| !pivot.flag()) {
        return Err(Fault::not_modelled("LU without pivoting", "Leave `pivot` as it is."));
    }
    let input = a[0].tensor()?;
    let (problem, shape) = (problem_of("torch.lu_factor", Job::Factor, input)?, &input.view.shape);
    let out = vm.new_tensor(shape, input.view.dtype, input.home(), "lu_factor")?;
    let pivots = vm.new_tensor(&shape[..shape.len() - 1], DType::I32, input.home(), "pivots")?;
    let complaint = |k| {
        format!("U[{k},{k}] is zero and using it on lu_solve would result in a division by zero.")
    };
    let mut task = task(a.name(), problem, input, &out);
    task.pivots = Some(pivots.view.clone());
    let info = run(vm, a, task, complaint).await?;
    let kind = if info.is_some() { &LU_EX } else { &LU };
    Ok(vm.named_tuple(kind, [out.into(), pivots.into()].into_iter().chain(info).collect()))
}

async fn solve(vm: &Vm, a: &Args) -> Outcome {
    if a["left"].given().is_some_and(|left| !left.flag()) {
        return Err(Fault::not_modelled("`left=False`", "Solve the transposed system."));
    }
    let (left, right) = (a[0].tensor()?, a[1].tensor()?);
    let (n, dtype) = (problem_of("linalg.solve", Job::Solve, left)?.n, left.view.dtype);
    if left.is_cuda() != right.is_cuda() {
        return mixed_devices();
    }
    if dtype != right.view.dtype {
        let [first, second] = [dtype, right.view.dtype].map(scalar_type);
        return raise!(
            RuntimeError,
            "linalg.solve: Expected A and B to have the same dtype, but found A of type {first} and B of type {second} instead"
        );
    }
    let is_vectors =
        right.rank() == 1 || right.view.shape[..] == left.view.shape[..left.rank() - 1];
    let Some((right_batch, own)) = right
        .rank()
        .checked_sub(2 - usize::from(is_vectors))
        .map(|at| right.view.shape.split_at(at))
    else {
        return raise!(
            RuntimeError,
            "linalg.solve: The input tensor B must have at least 2 dimensions."
        );
    };
    if own[0] != n {
        let (rows, columns) = (own[0], own.get(1).unwrap_or(&1));
        return raise!(
            RuntimeError,
            "linalg.solve: Incompatible shapes of A and B for the equation AX = B ({n}x{n} and {rows}x{columns})"
        );
    }
    let batch = broadcast_shape(&left.view.shape[..left.rank() - 2], right_batch)?;
    let input = left.viewed(expanded(&left.view, &[&batch[..], &[n, n]].concat())?);
    let out = vm.new_tensor(&[&batch[..], own].concat(), dtype, left.home(), "solve")?;
    copy_into(vm, &out, right, false)?;
    // With no right-hand side there is nothing to solve, and so nothing to be singular.
    let mut problem = problem_of("linalg.solve", Job::Solve, &input)?;
    problem.batch = if out.view.numel() == 0 { 0 } else { problem.batch };
    let complaint = |_| "The solver failed because the input matrix is singular.".to_owned();
    let info = run(vm, a, task(a.name(), problem, &input, &out), complaint).await?;
    Ok(with_info(vm, out, info, &SOLVE_EX))
}

async fn matrix_inverse(vm: &Vm, a: &Args) -> Outcome {
    let input = a[0].tensor()?;
    let problem = match Problem::new(Job::Inverse, &input.view.shape, input.view.dtype.size()) {
        Ok(problem) => check_type(a.name(), input.view.dtype).map(|()| problem)?,
        Err(error) if input.is_cuda() => return raise!(RuntimeError, "{error}"),
        Err(InverseError::Rank(rank)) => {
            return raise!(RuntimeError, "Input tensor 0 must have rank >= 2, got {rank}");
        }
        Err(_) => return raise!(RuntimeError, "Input matrix must be square."),
    };
    let out = vm.new_tensor(&input.view.shape, input.view.dtype, input.home(), a.name())?;
    let mut task = task(a.name(), problem, input, &out);
    task.adjoint = a[1].flag();
    match vm.simulation().solve(&task, true).await.or_raise()? {
        Some(Singular { matrix, pivot }) => {
            Err(Fault::new(&LIN_ALG_ERROR, InverseError::Singular { matrix, pivot }.to_string()))
        }
        None => Ok(out.into()),
    }
}
