// The direct inverse or the LU of small matrices, with a row in each thread's registers and several matrices to a group.
//
// Rows are relabelled rather than swapped. Each step moves a row's entries one place to the left, so the column in hand
// is always entry 0 and the code grows with N rather than with its square.

struct Row {
    @align(16) entries: array<T, N>,
}

var<workgroup> pivot_rows: array<Row, GROUP / N>;
// Both by a row's place after the swaps.
var<workgroup> sizes: array<R, GROUP>;
var<workgroup> origins: array<u32, GROUP>;

@compute @workgroup_size(GROUP)
fn main(thread: Thread) {
    let slot: u32 = thread.local / N;
    let row: u32 = thread.local % N;
    let wanted: u32 = group_index(thread) * (GROUP / N) + slot;
    // Spare threads must still reach every barrier.
    let is_real: bool = wanted < p.count;
    let matrix: u32 = min(wanted, p.count - 1u);
    var a: array<T, N>;
    if INVERTS {
        #each J 0 N: a[$J] = source[p.source + (matrix * N + row) * N + $J];
    } else {
        #each J 0 N: a[$J] = out[p.out + (matrix * N + row) * N + $J];
    }
    var place: u32 = row;
    var diagonal: T;
    var first_zero: u32 = 0u;
    var swapped_with: u32;
    for (var k: u32 = 0u; k < N; k++) {
        sizes[slot * N + place] = size(a[0]);
        workgroupBarrier();
        var chosen: u32 = k;
        var largest: R = sizes[slot * N + k];
        for (var other: u32 = k + 1u; other < N; other++) {
            let candidate: R = sizes[slot * N + other];
            chosen = select(chosen, other, candidate > largest);
            largest = select(largest, candidate, candidate > largest);
        }
        first_zero = select(first_zero, k + 1u, first_zero == 0u && largest == R());
        place = select(select(place, chosen, place == k), k, place == chosen);
        if place == k {
            // In an LU, the entries that have come round are L's and take no more part.
            #each J 0 N: pivot_rows[slot].entries[$J] = select(ZERO, a[$J], INVERTS || $Ju + k < N);
            origins[slot * N + k] = row;
            diagonal = a[0];
            swapped_with = chosen;
        }
        workgroupBarrier();
        let is_changed: bool = place > k || (INVERTS && place < k);
        let factor: T = select(ZERO, ratio(a[0], pivot_rows[slot].entries[0]), is_changed);
        let last: T = select(select(a[0], factor, is_changed), select(ONE, -factor, is_changed), INVERTS);
        #each J 1 N: a[$J - 1] = a[$J] - times(factor, pivot_rows[slot].entries[$J]);
        a[N - 1u] = last;
    }
    if !is_real { return; }
    let start: u32 = p.out + (matrix * N + place) * N;
    if INVERTS {
        let scale: T = ratio(ONE, diagonal);
        #each J 0 N: out[start + origins[slot * N + $J]] = times(a[$J], scale);
    } else {
        #each J 0 N: out[start + $J] = a[$J];
        pivots[p.pivots + matrix * N + place] = swapped_with + 1u;
    }
    if row == 0u { info[p.info + matrix] = first_zero; }
}
