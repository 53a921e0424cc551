//! Strassen's scheme: seven half-sized products in place of eight. In integers it is exact.

/// One part of a matrix that is cut into a square grid, added or subtracted.
#[derive(Clone, Copy)]
pub struct Term {
    pub row: usize,
    pub column: usize,
    pub sign: i32,
}

/// The sum of the parts `a`, times the transposed sum of the parts `b`, goes to each of the parts `c`.
pub struct Recipe {
    pub a: Vec<Term>,
    pub b: Vec<Term>,
    pub c: Vec<Term>,
}

const fn plus(row: usize, column: usize) -> Term {
    Term { row, column, sign: 1 }
}

const fn minus(row: usize, column: usize) -> Term {
    Term { row, column, sign: -1 }
}

const HALVES: [[&[Term]; 3]; 7] = [
    [&[plus(0, 0), plus(1, 1)], &[plus(0, 0), plus(1, 1)], &[plus(0, 0), plus(1, 1)]],
    [&[plus(1, 0), plus(1, 1)], &[plus(0, 0)], &[plus(1, 0), minus(1, 1)]],
    [&[plus(0, 0)], &[plus(1, 0), minus(1, 1)], &[plus(0, 1), plus(1, 1)]],
    [&[plus(1, 1)], &[plus(0, 1), minus(0, 0)], &[plus(0, 0), plus(1, 0)]],
    [&[plus(0, 0), plus(0, 1)], &[plus(1, 1)], &[minus(0, 0), plus(0, 1)]],
    [&[plus(1, 0), minus(0, 0)], &[plus(0, 0), plus(1, 0)], &[plus(1, 1)]],
    [&[plus(0, 1), minus(1, 1)], &[plus(0, 1), plus(1, 1)], &[plus(0, 0)]],
];

/// The 7^levels products of a grid 2^levels parts wide. In each sum, the added terms come first.
pub fn recipes(levels: u32) -> Vec<Recipe> {
    if levels == 0 {
        return vec![Recipe { a: vec![plus(0, 0)], b: vec![plus(0, 0)], c: vec![plus(0, 0)] }];
    }
    let halve = |outer: Recipe| {
        HALVES.map(|[a, b, c]| Recipe { a: nest(&outer.a, a), b: nest(&outer.b, b), c: nest(&outer.c, c) })
    };
    recipes(levels - 1).into_iter().flat_map(halve).collect()
}

fn nest(outer: &[Term], inner: &[Term]) -> Vec<Term> {
    let within = |outer: Term, inner: Term| Term {
        row: 2 * outer.row + inner.row,
        column: 2 * outer.column + inner.column,
        sign: outer.sign * inner.sign,
    };
    let mut terms: Vec<_> =
        outer.iter().flat_map(|&outer| inner.iter().map(move |&inner| within(outer, inner))).collect();
    terms.sort_by_key(|term| -term.sign);
    terms
}
