// Multiplies a panel of A's rows by a panel of B's, into a band of C. A workgroup makes a tile of 64 x 64
// values, and a thread 4 x 4 of them, 16 apart. Both panels have room for whole tiles, and
// whatever the spare rows give is dropped.

struct Arguments { rows: u32, columns: u32, first_column: u32, band_width: u32 }
struct Strip { first: Quad, second: Quad, third: Quad, fourth: Quad }

const TILE = 64u;
const SIDE = 16u;
const ROW_QUADS = 32768u / 16u;
// How much of each row is staged at a time: one quad for each thread.
const STAGED_QUADS = THREADS / TILE;

var<immediate> arguments: Arguments;
@group(0) @binding(0) var<storage, read_write> band: array<i32>;
@group(0) @binding(1) var<storage> a: array<Quad>;
@group(0) @binding(2) var<storage> b: array<Quad>;
var<workgroup> staged_a: array<Quad, THREADS>;
var<workgroup> staged_b: array<Quad, THREADS>;

fn dot_strip(left: Quad, right: Strip) -> vec4<i32> {
    return vec4(
        dot_quads(left, right.first),
        dot_quads(left, right.second),
        dot_quads(left, right.third),
        dot_quads(left, right.fourth),
    );
}

fn store_row(row: u32, first_column: u32, sums: vec4<i32>) {
    for (var i = 0u; i < 4u; i++) {
        let column = first_column + i * SIDE;
        if row < arguments.rows && column < arguments.columns {
            band[row * arguments.band_width + arguments.first_column + column] = sums[i];
        }
    }
}

@compute @workgroup_size(THREADS)
fn multiply_panels(@builtin(workgroup_id) group: vec3<u32>, @builtin(local_invocation_index) thread: u32) {
    let tiles_across = (arguments.columns + TILE - 1u) / TILE;
    let top = group_number(group) / tiles_across * TILE;
    let left = group_number(group) % tiles_across * TILE;
    if top >= arguments.rows {
        return;
    }
    let staged_row = thread / STAGED_QUADS;
    let staged_quad = thread % STAGED_QUADS;
    let x = thread % SIDE;
    let y = thread / SIDE;

    var sums: array<vec4<i32>, 4>;
    for (var start = 0u; start < ROW_QUADS; start += STAGED_QUADS) {
        staged_a[staged_quad * TILE + staged_row] = a[(top + staged_row) * ROW_QUADS + start + staged_quad];
        staged_b[staged_quad * TILE + staged_row] = b[(left + staged_row) * ROW_QUADS + start + staged_quad];
        workgroupBarrier();
        for (var quad = 0u; quad < STAGED_QUADS; quad++) {
            let row = quad * TILE + y;
            let column = quad * TILE + x;
            let strip = Strip(
                staged_b[column],
                staged_b[column + SIDE],
                staged_b[column + 2u * SIDE],
                staged_b[column + 3u * SIDE],
            );
            sums[0] += dot_strip(staged_a[row], strip);
            sums[1] += dot_strip(staged_a[row + SIDE], strip);
            sums[2] += dot_strip(staged_a[row + 2u * SIDE], strip);
            sums[3] += dot_strip(staged_a[row + 3u * SIDE], strip);
        }
        workgroupBarrier();
    }
    store_row(top + y, left + x, sums[0]);
    store_row(top + y + SIDE, left + x, sums[1]);
    store_row(top + y + 2u * SIDE, left + x, sums[2]);
    store_row(top + y + 3u * SIDE, left + x, sums[3]);
}
