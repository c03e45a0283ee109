// The two halves of a blocked forward substitution. With steps that go backwards or across, they also solve against an
// upper or a transposed triangle. Both start from the block's top left corner.

fn coefficient(matrix: u32, row: u32, column: u32) -> T {
    let place: u32 = p.source + matrix * p.n * p.n + row * p.source_down + column * p.source_across;
    // In an LU the coefficients lie in the target, which cannot be bound twice.
    if IN_PLACE { return out[place]; }
    return source[place];
}

// A thread for each column solves the block's own rows. `flag` says that the diagonal is not all ones.
@compute @workgroup_size(GROUP)
fn triangle(thread: Thread) {
    let index: u32 = thread_index(thread);
    if index >= p.count { return; }
    let matrix: u32 = index / p.columns;
    let top: u32 = p.out + matrix * p.out_size + index % p.columns;
    var x: array<T, N>;
    #each I 0 N: {
        if $Iu >= p.depth { return; }
        x[$I] = out[top + $Iu * p.out_down];
        #each J 0 $I: x[$I] -= times(coefficient(matrix, $Iu, $Ju), x[$J]);
        if p.flag != 0u { x[$I] = ratio(x[$I], coefficient(matrix, $Iu, $Iu)); }
        out[top + $Iu * p.out_down] = x[$I];
    }
}

// Takes the solved block from the `rows` below it, a 4×4 tile to a thread. A tile's columns lie a quarter of the width
// apart, so that neighbouring threads touch neighbouring elements.
@compute @workgroup_size(GROUP)
fn update(thread: Thread) {
    let index: u32 = thread_index(thread);
    if index >= p.count { return; }
    let across: u32 = (p.columns + 3u) / 4u;
    let down: u32 = (p.rows + 3u) / 4u;
    let matrix: u32 = index / (across * down);
    let top: u32 = p.out + matrix * p.out_size;
    #each I 0 4: let row$I: u32 = index / across % down * 4u + $Iu;
    #each J 0 4: let column$J: u32 = index % across + $Ju * across;
    #each I 0 4: #each J 0 4: var sum$I$J: T;
    for (var k: u32 = 0u; k < p.depth; k++) {
        #each I 0 4: let left$I: T = coefficient(matrix, p.depth + min(row$I, p.rows - 1u), k);
        #each J 0 4: let right$J: T = out[top + k * p.out_down + min(column$J, p.columns - 1u)];
        #each I 0 4: #each J 0 4: sum$I$J += times(left$I, right$J);
    }
    #each I 0 4: #each J 0 4: if row$I < p.rows && column$J < p.columns {
        out[top + (p.depth + row$I) * p.out_down + column$J] -= sum$I$J;
    }
}
