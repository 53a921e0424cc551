// Runs the GPU's threads one after another on the host, and writes out a memory root, a compute root and a triple.
// Standard input is a Request.

#include <stdio.h>
#include <stdlib.h>

#include "../../src/cuda/threads.h"

enum { ROW_BYTES = 32768, LEAF_VALUES = 64, PAGE_SHIFT = 5, ROW_SHIFT = 9, SPARE_ROWS = 3 };

typedef struct {
    Key leaf_tag, node_tag, fill_key, chain_value;
    u32 pages, page_rounds, rows, many_pages;
} Request;

static void *streams(Key key, u64 first, u64 count, u32 shift, u32 rounds) {
    Block *blocks = calloc(count << shift, sizeof(Block));
    for (u64 i = 0; i < count << shift; i++) blocks[i] = streams_block(key, first, shift, rounds, i);
    return blocks;
}

static void write_root(Request request, const int *values, u64 count) {
    u64 nodes = (count + LEAF_VALUES - 1) / LEAF_VALUES;
    Hash *level = calloc(nodes, sizeof(Hash));
    for (u64 i = 0; i < nodes; i++) level[i] = leaf_hash(request.leaf_tag, (const Block *)values, i);
    for (; nodes > 1; nodes = (nodes + 1) / 2)
        for (u64 i = 0; 2 * i < nodes; i++) level[i] = parent_hash(request.node_tag, level, nodes, i);
    fwrite(level, sizeof(Hash), 1, stdout);
}

static void memory_step(Request request) {
    const Quad *dataset = streams(request.fill_key, 0, request.pages, PAGE_SHIFT, request.page_rounds);
    u32 count = request.pages / 8;
    int *values = calloc(count + LEAF_VALUES, sizeof(int));
    for (u32 i = 0; i < count; i++) {
        Triple triple = draw_triple(request.chain_value, i, request.pages);
        for (u32 lane = 0; lane < LANES; lane++) values[i] += lane_dot(dataset, triple, lane);
    }
    write_root(request, values, count);
}

static void compute_step(Request request) {
    u32 rows = request.rows, stride = rows + SPARE_ROWS;
    const signed char *a = streams(request.chain_value, 0, rows, ROW_SHIFT, FAST_ROUNDS);
    const signed char *b = streams(request.chain_value, 1ull << 32, stride, ROW_SHIFT, FAST_ROUNDS);
    int *product = calloc(rows * stride, sizeof(int)), *values = calloc(rows * rows + LEAF_VALUES, sizeof(int));
    // cuBLAS's part.
    for (u32 i = 0; i < rows * stride; i++)
        for (u32 k = 0; k < ROW_BYTES; k++) product[i] += a[i / stride * ROW_BYTES + k] * b[i % stride * ROW_BYTES + k];
    for (u32 i = 0; i < rows * rows; i++) values[i] = unpadded_value(product, rows, stride, i);
    write_root(request, values, rows * rows);
}

int main(void) {
    Request request;
    if (fread(&request, sizeof request, 1, stdin) != 1) return 1;
    memory_step(request);
    compute_step(request);
    Triple triple = draw_triple(request.chain_value, request.pages, request.many_pages);
    fwrite(&triple, sizeof triple, 1, stdout);
    return 0;
}
