// Factors the columns from `first` of a large matrix, `depth` of them, with a group for each matrix.

struct Candidate {
    size: R,
    row: u32,
}

// The search for a pivot narrows from all threads to this many, and then to one.
const FINALISTS: u32 = 8u;

var<workgroup> candidates: array<Candidate, GROUP>;
var<workgroup> finalists: array<Candidate, FINALISTS>;

fn better(a: Candidate, b: Candidate) -> Candidate {
    if b.size > a.size || (b.size == a.size && b.row < a.row) { return b; }
    return a;
}

@compute @workgroup_size(GROUP)
fn main(thread: Thread) {
    let matrix: u32 = group_index(thread);
    let n: u32 = p.n;
    // A spare group has no rows or columns, but must still reach every barrier.
    let end: u32 = select(0u, n, matrix < p.count);
    let base: u32 = p.out + matrix * n * n;
    for (var k: u32 = p.first; k < p.first + p.depth; k++) {
        var best: Candidate = Candidate(R(), k);
        for (var row: u32 = k + thread.local; row < end; row += GROUP) {
            best = better(best, Candidate(size(out[base + row * n + k]), row));
        }
        candidates[thread.local] = best;
        workgroupBarrier();
        if thread.local < FINALISTS {
            for (var other: u32 = thread.local + FINALISTS; other < GROUP; other += FINALISTS) {
                best = better(best, candidates[other]);
            }
            finalists[thread.local] = best;
        }
        workgroupBarrier();
        best = finalists[0];
        #each F 1 8: best = better(best, finalists[$F]);
        if thread.local == 0u && end > 0u {
            pivots[p.pivots + matrix * n + k] = best.row + 1u;
            if k == 0u || info[p.info + matrix] == 0u { info[p.info + matrix] = select(0u, k + 1u, best.size == R()); }
        }
        storageBarrier();
        for (var column: u32 = thread.local; column < end; column += GROUP) {
            let upper: T = out[base + k * n + column];
            out[base + k * n + column] = out[base + best.row * n + column];
            out[base + best.row * n + column] = upper;
        }
        storageBarrier();
        for (var row: u32 = k + 1u + thread.local; row < end; row += GROUP) {
            let factor: T = ratio(out[base + row * n + k], out[base + k * n + k]);
            out[base + row * n + k] = factor;
            for (var column: u32 = k + 1u; column < p.first + p.depth; column++) {
                out[base + row * n + column] -= times(factor, out[base + k * n + column]);
            }
        }
        storageBarrier();
    }
}
