// Kernels that do no arithmetic.

@compute @workgroup_size(GROUP)
fn copy(thread: Thread) {
    let index: u32 = thread_index(thread);
    if index < p.count { out[p.out + index] = source[p.source + index]; }
}

@compute @workgroup_size(GROUP)
fn identity(thread: Thread) {
    let index: u32 = thread_index(thread);
    if index < p.count { out[p.out + index] = select(ZERO, ONE, index / p.n % p.n == index % p.n); }
}

@compute @workgroup_size(GROUP)
fn transpose_each(thread: Thread) {
    let index: u32 = thread_index(thread);
    let row: u32 = index / p.n % p.n;
    let column: u32 = index % p.n;
    if index >= p.count || column <= row { return; }
    let mirror: u32 = p.out + index + (column - row) * (p.n - 1u);
    let own: T = out[p.out + index];
    out[p.out + index] = out[mirror];
    out[mirror] = own;
}

// A thread for each column makes the pivots' swaps of rows, or with `flag` undoes them.
@compute @workgroup_size(GROUP)
fn swap(thread: Thread) {
    let index: u32 = thread_index(thread);
    if index >= p.count { return; }
    let matrix: u32 = index / p.columns;
    let top: u32 = p.out + matrix * p.out_size + index % p.columns;
    for (var turn: u32 = 0u; turn < p.n; turn++) {
        let k: u32 = select(turn, p.n - 1u - turn, p.flag != 0u);
        // A race can leave anything in the pivots.
        let other: u32 = u32(clamp(bitcast<i32>(pivots[p.pivots + matrix * p.n + k]), 1, i32(p.n))) - 1u;
        let own: T = out[top + k * p.columns];
        out[top + k * p.columns] = out[top + other * p.columns];
        out[top + other * p.columns] = own;
    }
}

// A thread for each matrix notes the first zero among the first `depth` pivots.
@compute @workgroup_size(GROUP)
fn find_zero(thread: Thread) {
    let matrix: u32 = thread_index(thread);
    if matrix >= p.count { return; }
    var first_zero: u32 = 0u;
    for (var k: u32 = p.depth; k > 0u; k--) {
        let pivot: T = source[p.source + matrix * p.n * p.n + (k - 1u) * (p.n + 1u)];
        first_zero = select(first_zero, k, size(pivot) == R());
    }
    info[p.info + matrix] = first_zero;
}
