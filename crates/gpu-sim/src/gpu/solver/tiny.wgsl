// The direct inverse of the smallest matrices: Gauss-Jordan, with a whole matrix in each thread's registers.

var<private> a: array<array<T, N>, N>;

fn exchange(x: T, y: T, happens: bool) -> array<T, 2> { return array(select(x, y, happens), select(y, x, happens)); }

@compute @workgroup_size(GROUP)
fn main(thread: Thread) {
    let matrix: u32 = thread_index(thread);
    if matrix >= p.count { return; }
    #each I 0 N: #each J 0 N: a[$I][$J] = source[p.source + matrix * N * N + $I * N + $J];
    var chosen: array<u32, N>;
    var diagonal: array<T, N>;
    var first_zero: u32 = 0u;
    var largest: R;
    var factor: T;
    var pair: array<T, 2>;
    #each K 0 N: {
        largest = size(a[$K][$K]);
        chosen[$K] = $Ku;
        #each I $K+1 N: if size(a[$I][$K]) > largest { largest = size(a[$I][$K]); chosen[$K] = $Iu; }
        #each I $K+1 N: #each J 0 N: {
            pair = exchange(a[$K][$J], a[$I][$J], chosen[$K] == $Iu);
            a[$K][$J] = pair[0];
            a[$I][$J] = pair[1];
        }
        first_zero = select(first_zero, $Ku + 1u, first_zero == 0u && largest == R());
        diagonal[$K] = a[$K][$K];
        a[$K][$K] = ONE;
        #each I 0 N: if $I != $K {
            factor = ratio(a[$I][$K], diagonal[$K]);
            a[$I][$K] = ZERO;
            #each J 0 N: a[$I][$J] -= times(factor, a[$K][$J]);
        }
    }
    // Column J of the result belongs to the row of the input that became row J.
    #each J 0 N: var origin$J: u32 = $Ju;
    #each J 0 N: #each K 0 N: {
        let k: u32 = N - 1u - $Ku;
        origin$J = select(select(origin$J, k, origin$J == chosen[N - 1u - $Ku]), chosen[N - 1u - $Ku], origin$J == k);
    }
    #each I 0 N: {
        factor = ratio(ONE, diagonal[$I]);
        #each J 0 N: out[p.out + matrix * N * N + $I * N + origin$J] = times(a[$I][$J], factor);
    }
    info[p.info + matrix] = first_zero;
}
