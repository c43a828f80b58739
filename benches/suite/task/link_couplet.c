// Couplet, through its C library and with default options. The variants:
//
//   in-place   writes into the ring's slot and reads a view
//   copying    sends from and gets into the task's own arrays
//   gathered   the same, but rank 0 gets and regrids the whole field and hands it out

#include "task.h"

#include <couplet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static couplet_component component;
static bool in_place, relays;
static size_t cells, whole_cells;
static struct {
    couplet_producer out, relay_out;
    couplet_consumer in, relay_in;
    double *sent, *received;
} fields[MAX_FIELDS];

static void check(int status) {
    if (status != COUPLET_OK) die("Couplet returned %d: %s", status, couplet_last_error());
}

static double *points(double (*axis)(double, int), int cells, double offset) {
    double *values = allocate(cells + 1);
    for (int i = 0; i <= cells; i++) values[i] = axis(i + offset, cells);
    return values;
}

static couplet_grid grid_of(struct component c, int levels) {
    couplet_grid grid;
    check(couplet_grid_lonlat(points(longitude, c.nx, 0.5), c.nx, points(latitude, c.ny, 0.5), c.ny,
                              points(longitude, c.nx, 0), points(latitude, c.ny, 0), &grid));
    if (levels > 1) {
        double heights[levels];
        for (int level = 0; level < levels; level++) heights[level] = level;
        check(couplet_grid_set_levels(grid, heights, levels));
    }
    return grid;
}

void link_begin(void) {}

void link_open(struct task *task) {
    couplet_info info;
    // `couplet run` overrides the name.
    check(couplet_join(SIDE_NAMES[A], NULL, &component));
    check(couplet_component_info(component, &info));
    task->side = strcmp(info.name, SIDE_NAMES[A]) ? B : A;
    task->rank = info.rank;

    bool gathered = !strcmp(task->variant, "gathered");
    in_place = !strcmp(task->variant, "in-place");
    relays = gathered && task->rank == 0;
    struct component own = task->components[task->side];
    struct band band = band_of(task, task->side, task->rank);
    cells = cells_of(task);
    whole_cells = (size_t)own.nx * own.ny * task->levels;
    couplet_grid grid = grid_of(own, task->levels);
    couplet_tile tile = {.nx = own.nx, .y = band.first, .ny = band.rows};
    const char *const *options = COUPLET_OPTIONS("every=1");

    for (int f = 0; f < task->fields; f++) {
        char out[32], in[32], relayed[32];
        sprintf(out, "%s%d", SIDE_NAMES[task->side], f);
        sprintf(in, "%s%d", SIDE_NAMES[!task->side], f);
        sprintf(relayed, "%s%d_regridded", SIDE_NAMES[!task->side], f);
        if (sends(task, task->side))
            check(couplet_produce(component, out, grid, &tile, options, &fields[f].out));
        if (sends(task, !task->side))
            check(couplet_consume(component, gathered ? relayed : in, grid, &tile, options,
                                  &fields[f].in));
        if (relays) {
            check(couplet_consume(component, in, grid, NULL, options, &fields[f].relay_in));
            check(couplet_produce(component, relayed, grid, NULL, options, &fields[f].relay_out));
        }
        fields[f].sent = allocate(cells);
        fields[f].received = allocate(cells);
    }
    check(couplet_start(component));
}

double *link_slot(int field, long step) {
    void *slot = fields[field].sent;
    if (in_place) check(couplet_slot(fields[field].out, step, COUPLET_F64, &slot));
    return slot;
}

void link_commit(int field, long step) {
    check(in_place ? couplet_commit(fields[field].out)
                   : couplet_send(fields[field].out, step, COUPLET_F64, fields[field].sent, cells));
}

static void relay(int field, long step) {
    void *slot;
    check(couplet_slot(fields[field].relay_out, step, COUPLET_F64, &slot));
    check(couplet_get(fields[field].relay_in, step, COUPLET_F64, slot, whole_cells));
    check(couplet_commit(fields[field].relay_out));
}

const double *link_view(int field, long step) {
    const void *view = fields[field].received;
    if (relays) relay(field, step);
    check(in_place ? couplet_view(fields[field].in, step, COUPLET_F64, &view)
                   : couplet_get(fields[field].in, step, COUPLET_F64, fields[field].received, cells));
    return view;
}

void link_release(int field) {
    if (in_place) check(couplet_release(fields[field].in));
}

void link_drain(void) {}

void link_close(void) { check(couplet_finish(component)); }
