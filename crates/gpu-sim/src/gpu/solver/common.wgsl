// What every solver kernel shares. `source.rs` puts the types `T` and `R`, their arithmetic and the constants in front.
//
// A line that begins `#each J FROM TO:` is repeated for each number from FROM up to TO, with `$J` replaced by it.
// Arrays that are indexed only by constants stay in registers.

struct Parameters {
    // Threads or matrices, depending on the kernel.
    count: u32,
    n: u32,
    // The first column of the block in hand, and how many it has.
    first: u32,
    depth: u32,
    // The rows and columns of the target to work on.
    rows: u32,
    columns: u32,
    flag: u32,
    pivots: u32,
    info: u32,
    // Places and steps in elements. Steps wrap round, so they can go backwards.
    source: u32,
    source_down: u32,
    source_across: u32,
    out: u32,
    out_down: u32,
    out_size: u32,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> source: array<T>;
@group(0) @binding(2) var<storage, read_write> out: array<T>;
@group(0) @binding(3) var<storage, read_write> pivots: array<u32>;
@group(0) @binding(4) var<storage, read_write> info: array<u32>;

struct Thread {
    @builtin(workgroup_id) group: vec3<u32>,
    @builtin(num_workgroups) groups: vec3<u32>,
    @builtin(local_invocation_index) local: u32,
}

const ZERO: T = T();

fn group_index(thread: Thread) -> u32 { return thread.group.y * thread.groups.x + thread.group.x; }
fn thread_index(thread: Thread) -> u32 { return group_index(thread) * GROUP + thread.local; }

// A GPU's division is not exact, yet equal rows should cancel exactly. A zero divisor gives zero.
fn ratio(a: T, b: T) -> T {
    if size(b) == R() { return ZERO; }
    return select(divide(a, b), ONE, all(a == b));
}
