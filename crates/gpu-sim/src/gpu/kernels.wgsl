// The simulated device's kernels other than the solver's, for 32-bit elements. `plan.rs` fills in the parameters.
//
// An address counts words; its top bits choose a heap. Loops are kept short, with the host dispatching again, because
// drivers cut long ones off. No kernel needs a barrier. NaN is tested by its bits, since WGSL may assume it away.

struct Operand {
    // For a number, its bits.
    address: u32,
    is_number: u32,
    strides: array<vec4<u32>, 2>,
}

struct Parameters {
    count: u32,
    op: u32,
    rank: u32,
    // The meaning of these five depends on the kernel.
    a: u32,
    b: u32,
    c: u32,
    d: u32,
    e: u32,
    // Innermost first.
    shape: array<vec4<u32>, 2>,
    // The output, then the inputs.
    operands: array<Operand, 4>,
}

@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read_write> heap0: array<u32>;
@group(0) @binding(2) var<storage, read_write> heap1: array<u32>;
@group(0) @binding(3) var<storage, read_write> heap2: array<u32>;
@group(0) @binding(4) var<storage, read_write> heap3: array<u32>;
@group(0) @binding(5) var<storage, read_write> heap4: array<u32>;
@group(0) @binding(6) var<storage, read_write> heap5: array<u32>;

const HEAP_BITS: u32 = 25u;
const GROUP: u32 = 64u;
const SIGN: u32 = 0x80000000u;
const INFINITY: u32 = 0x7f800000u;
const NAN: u32 = 0x7fc00000u;

fn load(address: u32) -> u32 {
    let word: u32 = address & ((1u << HEAP_BITS) - 1u);
    switch address >> HEAP_BITS {
        case 0u: { return heap0[word]; }
        case 1u: { return heap1[word]; }
        case 2u: { return heap2[word]; }
        case 3u: { return heap3[word]; }
        case 4u: { return heap4[word]; }
        default: { return heap5[word]; }
    }
}

fn store(address: u32, value: u32) {
    let word: u32 = address & ((1u << HEAP_BITS) - 1u);
    switch address >> HEAP_BITS {
        case 0u: { heap0[word] = value; }
        case 1u: { heap1[word] = value; }
        case 2u: { heap2[word] = value; }
        case 3u: { heap3[word] = value; }
        case 4u: { heap4[word] = value; }
        default: { heap5[word] = value; }
    }
}

fn real(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn raw(value: f32) -> u32 { return bitcast<u32>(value); }
fn is_nan(bits: u32) -> bool { return (bits & ~SIGN) > INFINITY; }
fn is_zero(bits: u32) -> bool { return (bits & ~SIGN) == 0u; }
fn thread(id: vec3<u32>, groups: vec3<u32>) -> u32 { return id.y * groups.x * GROUP + id.x; }

// The address of an operand's element, given its place in row-major order.
fn element(operand: u32, index: u32) -> u32 {
    var address: u32 = p.operands[operand].address;
    var rest: u32 = index;
    for (var dim: u32 = 0u; dim < p.rank; dim++) {
        let size: u32 = p.shape[dim / 4u][dim % 4u];
        address += (rest % size) * p.operands[operand].strides[dim / 4u][dim % 4u];
        rest /= size;
    }
    return address;
}

fn input(operand: u32, index: u32) -> u32 {
    if p.operands[operand].is_number != 0u { return p.operands[operand].address; }
    return load(element(operand, index));
}

fn larger(a: u32, b: u32) -> u32 { return select(b, a, is_nan(a) || (!is_nan(b) && real(a) > real(b))); }
fn smaller(a: u32, b: u32) -> u32 { return select(b, a, is_nan(a) || (!is_nan(b) && real(a) < real(b))); }

fn divide(a: u32, b: u32) -> u32 {
    if !is_zero(b) { return raw(real(a) / real(b)); }
    return select(INFINITY | ((a ^ b) & SIGN), NAN, is_zero(a) || is_nan(a));
}

fn square_root(a: u32) -> u32 {
    if is_zero(a) || a == INFINITY { return a; }
    return select(raw(sqrt(real(a))), NAN, a > INFINITY);
}

// The exponent is a small whole number.
fn power(base: f32, exponent: f32) -> u32 {
    var product: f32 = 1.0;
    for (var done: f32 = 0.0; done < exponent; done += 1.0) { product *= base; }
    return raw(product);
}

@compute @workgroup_size(GROUP)
fn map(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let index: u32 = thread(id, groups);
    if index >= p.count { return; }
    let a: u32 = input(1u, index);
    let b: u32 = input(2u, index);
    let c: u32 = input(3u, index);
    var result: u32 = a;
    switch p.op {
        case 1u: { result = a ^ SIGN; }
        case 2u: { result = a & ~SIGN; }
        case 3u: { result = larger(a, 0u); }
        case 4u: { result = square_root(a); }
        case 5u: { result = raw(real(a) + real(b) * real(c)); }
        case 6u: { result = raw(real(a) * real(b)); }
        case 7u: { result = divide(a, b); }
        case 8u: { result = larger(a, b); }
        case 9u: { result = smaller(a, b); }
        case 10u: { result = smaller(larger(a, b), c); }
        case 11u: { result = power(real(a), real(b)); }
        default: {}
    }
    store(element(0u, index), result);
}

fn mix_bits(value: u32) -> u32 {
    var bits: u32 = (value ^ (value >> 16u)) * 0x7feb352du;
    bits = (bits ^ (bits >> 15u)) * 0x846ca68bu;
    return bits ^ (bits >> 16u);
}

fn unit_random(key: u32, index: u32) -> f32 {
    return f32(mix_bits(mix_bits(index ^ key) + key) >> 8u) / 16777216.0;
}

// The built-in logarithm and cosine may be wrong in the fourth digit, so these two use series.
fn logarithm(x: f32) -> f32 {
    let exponent: i32 = i32(raw(x * 1.41421356) >> 23u) - 127;
    let fraction: f32 = real(u32(i32(raw(x)) - (exponent << 23u)));
    let s: f32 = (fraction - 1.0) / (fraction + 1.0);
    let q: f32 = s * s;
    return f32(exponent) * 0.69314718 + 2.0 * s * (1.0 + q * (1.0 / 3.0 + q * (0.2 + q * (1.0 / 7.0 + q / 9.0))));
}

fn cosine_of_turns(turns: f32) -> f32 {
    let x: f32 = (abs(turns - 0.5) - 0.25) * 6.28318531;
    let q: f32 = x * x;
    return x * (1.0 - q / 6.0 * (1.0 - q / 20.0 * (1.0 - q / 42.0 * (1.0 - q / 72.0 * (1.0 - q / 110.0)))));
}

// a: the start, the columns or the key. b: the step or the rows.
@compute @workgroup_size(GROUP)
fn generate(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let index: u32 = thread(id, groups);
    if index >= p.count { return; }
    var value: f32;
    switch p.op {
        case 0u: { value = real(p.a) + real(p.b) * f32(index); }
        case 1u: { value = select(0.0, 1.0, index / p.a % p.b == index % p.a); }
        case 2u: { value = unit_random(p.a, index); }
        default: {
            let radius: f32 = sqrt(max(0.0, -2.0 * logarithm(1.0 - unit_random(p.a, 2u * index))));
            value = radius * cosine_of_turns(unit_random(p.a, 2u * index + 1u));
        }
    }
    store(element(0u, index), raw(value));
}

// Reduces each run of `a` elements to `b` partial results. c: the divisor of a mean, or 0.
@compute @workgroup_size(GROUP)
fn reduce(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let index: u32 = thread(id, groups);
    if index >= p.count { return; }
    let run: u32 = index / p.b * p.a;
    var total: u32 = input(1u, run + index % p.b);
    for (var place: u32 = index % p.b + p.b; place < p.a; place += p.b) {
        let value: u32 = input(1u, run + place);
        switch p.op {
            case 0u: { total = raw(real(total) + real(value)); }
            case 1u: { total = raw(real(total) * real(value)); }
            case 2u: { total = larger(total, value); }
            default: { total = smaller(total, value); }
        }
    }
    total = select(total, 0u, p.op == 0u && is_zero(total));
    store(p.operands[0].address + index, select(divide(total, p.c), total, p.c == 0u));
}

// Adds the terms from `a` up to `b` of each product. c and d: the inputs' strides along the shared dimension.
@compute @workgroup_size(GROUP)
fn matmul(@builtin(global_invocation_id) id: vec3<u32>, @builtin(num_workgroups) groups: vec3<u32>) {
    let index: u32 = thread(id, groups);
    if index >= p.count { return; }
    let out: u32 = p.operands[0].address + index;
    let left: u32 = element(1u, index);
    let right: u32 = element(2u, index);
    var sum: f32 = select(real(load(out)), 0.0, p.a == 0u);
    for (var k: u32 = p.a; k < p.b; k++) {
        sum += real(load(left + k * p.c)) * real(load(right + k * p.d));
    }
    store(out, raw(sum));
}
