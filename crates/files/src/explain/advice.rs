//! What to do next, in the terms of the framework that failed.

/// What a job's PyTorch can do about fragmentation.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Build {
    Usual,
    /// Expandable segments are on already.
    Expandable,
    /// It would ignore `expandable_segments`, as on Windows.
    WithoutExpandable,
    /// 2.0 or earlier, which would reject that key.
    Old,
    /// Of any release, so it may well ignore that key.
    Rocm,
    Xpu,
}

/// Whose allocator failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framework {
    /// Its native allocator.
    PyTorch(Build),
    Mps,
    /// PyTorch's other back end.
    MallocAsync,
    TensorFlow,
    Jax,
    /// One of those two, which share their allocator.
    Xla,
    Driver,
    /// The driver, when TensorFlow or JAX asked it.
    DriverUnderXla,
    /// The machine's own memory.
    Host,
    Unknown,
}

const RECORD: &str = "call `torch.cuda.memory._record_memory_history()` at the start, and \
    `torch.cuda.memory._dump_snapshot(\"snapshot.pickle\")` where you catch the error";

pub(super) fn how_to_record() -> String {
    format!("The snapshot has no history of allocations. To record one, {RECORD}.")
}

impl Framework {
    pub fn has_dumps(self) -> bool {
        matches!(self, Self::TensorFlow | Self::Jax | Self::Xla)
    }

    pub fn against_fragmentation(self) -> &'static str {
        match self {
            Self::PyTorch(Build::Usual) => {
                "Try `PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True`, or allocating long-lived \
                 tensors first."
            }
            Self::PyTorch(Build::WithoutExpandable) => {
                "Try `PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128`, or allocating long-lived \
                 tensors first."
            }
            Self::PyTorch(Build::Old) => {
                "Try `PYTORCH_CUDA_ALLOC_CONF=max_split_size_mb:128`. This wording is that of \
                 PyTorch 2.0 or earlier; on Linux, later releases have `expandable_segments`, \
                 which does more."
            }
            Self::PyTorch(Build::Rocm) => {
                "Try `PYTORCH_HIP_ALLOC_CONF=max_split_size_mb:128`. Expandable segments do \
                 nothing before ROCm 7."
            }
            Self::TensorFlow => "Try `TF_GPU_ALLOCATOR=cuda_malloc_async`.",
            Self::Jax => "Try `XLA_PYTHON_CLIENT_ALLOCATOR=platform`.",
            Self::Xla => {
                "Try `TF_GPU_ALLOCATOR=cuda_malloc_async` in TensorFlow, or \
                 `XLA_PYTHON_CLIENT_ALLOCATOR=platform` in JAX."
            }
            _ => "Try allocating long-lived tensors first.",
        }
    }

    /// Where the figure that stands for the device is a limit that the user can raise.
    pub fn about_the_limit(self) -> Option<&'static str> {
        Some(match self {
            Self::TensorFlow => {
                "The size above is only the pool's limit, and the device may have more if a \
                 `memory_limit` is set."
            }
            Self::Jax => {
                "The size above is only the pool's limit, and JAX takes only 75% of the device \
                 unless `XLA_PYTHON_CLIENT_MEM_FRACTION` is raised."
            }
            Self::Xla => {
                "The size above is only the pool's limit, and the device may have more. JAX takes \
                 75% of it unless `XLA_PYTHON_CLIENT_MEM_FRACTION` is raised, and TensorFlow obeys \
                 any `memory_limit` that is set."
            }
            Self::Mps => {
                "The size above is MPS's limit. `PYTORCH_MPS_HIGH_WATERMARK_RATIO` can raise it, \
                 but the Mac then swaps, and may hang."
            }
            _ => return None,
        })
    }

    pub fn about_outside(self) -> &'static str {
        match self {
            Self::Mps => {
                "Those are this process's other Metal allocations, which often grow with each new \
                 input shape."
            }
            Self::PyTorch(Build::Rocm) => {
                "See in rocm-smi what holds it: another process, or another library in this one."
            }
            Self::PyTorch(Build::Xpu) => {
                "See in xpu-smi what holds it: another process, or another library in this one."
            }
            _ => {
                "See in nvidia-smi what holds it: another process, or another library in this one."
            }
        }
    }

    /// For a report that has too few figures for a verdict.
    pub fn next_step(self) -> String {
        match self {
            Self::PyTorch(Build::Xpu) => {
                "This message from XPU lacks a figure that is needed. Try a smaller batch."
            }
            Self::PyTorch(_) | Self::Mps => {
                "There is too little of the message here to say why. Give all of it."
            }
            Self::MallocAsync => {
                return format!(
                    "The cudaMallocAsync back end says too little to tell why. Try a smaller \
                     batch. To learn more, take `backend:cudaMallocAsync` out of \
                     `PYTORCH_CUDA_ALLOC_CONF` (in ComfyUI, pass `--disable-cuda-malloc`), \
                     {RECORD}."
                );
            }
            Self::TensorFlow => {
                "There is too little here to say why. Give TensorFlow's whole log, with the \
                 allocator's dump that comes before the error: a notebook sends it to the server's \
                 terminal, and a `TF_CPP_MIN_LOG_LEVEL` above 0 hides it. Meanwhile, try a smaller \
                 batch."
            }
            Self::Jax => {
                "There is too little here to say why. JAX prints its allocator's dump only with \
                 `TF_CPP_MIN_LOG_LEVEL=0`: run again with that, and give the whole log. Meanwhile, \
                 try a smaller batch, or raise `XLA_PYTHON_CLIENT_MEM_FRACTION` from its 0.75."
            }
            Self::Xla => {
                "There is too little here to say why. Give the whole log, with the allocator's \
                 dump, which JAX prints only with `TF_CPP_MIN_LOG_LEVEL=0`. Meanwhile, try a \
                 smaller batch."
            }
            Self::Driver => {
                "The driver had no room left, as when a context or a library's handle is made on a \
                 full card. See in nvidia-smi what holds the card. If it is this job's own cache, \
                 empty that first, or use a smaller batch."
            }
            Self::DriverUnderXla => {
                "The driver had no room for the framework's pool. See in nvidia-smi what holds the \
                 card. To share it, set `TF_FORCE_GPU_ALLOW_GROWTH=true` for TensorFlow, or \
                 `XLA_PYTHON_CLIENT_PREALLOCATE=false` for JAX."
            }
            Self::Host => {
                "It was the machine's own memory (RAM) that ran out, not the GPU's, so no GPU \
                 setting helps. Look for a wrong shape; or load less at once, use fewer data \
                 workers, or add RAM or swap."
            }
            Self::Unknown => {
                "The text does not say whose. Give the whole error, a snapshot from PyTorch, or \
                 the whole log of TensorFlow or JAX."
            }
        }
        .to_owned()
    }
}
