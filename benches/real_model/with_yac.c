// The models, coupled by YAC: the first half of the ranks are the ocean.
//
// All fields of a direction are one collection, with one set of weights, which takes the least memory.
// YAC has neither vectors nor budgets.

#include "../suite/task/yac.h"
#include "model.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define RADIANS (M_PI / 180)

static const char *const NAMES[] = {"atmosphere", "ocean"};
static int component, sent, got;
// YAC's arrays have no holes.
static double *packed_out, *packed_in;

void coupler_join(struct model *model) {
    int rank, ranks;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    model->tasks = ranks / 2;
    model->is_ocean = rank < model->tasks;
    model->rank = rank % model->tasks;
    yac_cinit();
    yac_cdef_calendar(YAC_PROLEPTIC_GREGORIAN);
    yac_cdef_datetime("2000-01-01T00:00:00", "2010-01-01T00:00:00");
    yac_cdef_comp(NAMES[model->is_ocean], &component);
}

// Neighbouring cells share their corners, which are numbered over the whole grid.
static int define_ocean(const struct model *model) {
    size_t nx = model->nx;
    int *own = allocate(nx * (model->ny + 1), sizeof(int)), *indices = allocate(4 * model->count, sizeof(int));
    int *counts = allocate(model->count, sizeof(int)), *of_cells = allocate(4 * model->count, sizeof(int));
    double *x = allocate(4 * model->count, sizeof(double)), *y = allocate(4 * model->count, sizeof(double));
    int cells = 0, corners = 0, grid;
    for (size_t at = 0; at < model->count; at++) {
        size_t cell = model->cells[at];
        if (cell == HOLE) continue;
        for (int k = 0; k < 4; k++) {
            size_t corner = (cell / nx + (k > 1)) * nx + (cell % nx + (k == 1 || k == 2) - 1) % (nx - 2);
            if (!own[corner]) {
                indices[corners] = corner;
                x[corners] = model->corner_lon[4 * at + k] * RADIANS;
                y[corners] = model->corner_lat[4 * at + k] * RADIANS;
                own[corner] = ++corners;
            }
            of_cells[4 * cells + k] = own[corner] - 1;
        }
        counts[cells++] = 4;
    }
    yac_cdef_grid_unstruct("ocean", corners, cells, counts, x, y, of_cells, &grid);
    yac_cset_global_index(indices, YAC_LOCATION_CORNER, grid);
    free(own), free(indices), free(counts), free(of_cells), free(x), free(y);
    return grid;
}

static int define_atmosphere(const struct model *model) {
    int nx = model->nx, rows = model->count / nx, first = model->cells[0] / nx, grid;
    double *x = allocate(nx, sizeof(double)), *y = allocate(rows + 1, sizeof(double));
    int *indices = allocate(nx * (rows + 1), sizeof(int));
    for (int i = 0; i < nx; i++) x[i] = (i - 0.5) * 2 * M_PI / nx;
    for (int j = 0; j <= rows; j++) y[j] = model->row_edges[first + j] * RADIANS;
    for (int corner = 0; corner < nx * (rows + 1); corner++) indices[corner] = first * nx + corner;
    yac_cdef_grid_reg2d("atmosphere", (int[]){nx, rows + 1}, (int[]){1, 0}, x, y, &grid);
    yac_cset_global_index(indices, YAC_LOCATION_CORNER, grid);
    free(x), free(y), free(indices);
    return grid;
}

void coupler_start(const struct model *model) {
    int grid = model->is_ocean ? define_ocean(model) : define_atmosphere(model), count = 0, points, mask;
    int *indices = allocate(model->count, sizeof(int)), *is_sea = allocate(model->count, sizeof(int));
    double *x = allocate(model->count, sizeof(double)), *y = allocate(model->count, sizeof(double));
    for (size_t at = 0; at < model->count; at++) {
        if (model->cells[at] == HOLE) continue;
        indices[count] = model->cells[at], is_sea[count] = model->is_sea[at];
        x[count] = model->lon[at] * RADIANS, y[count++] = model->lat[at] * RADIANS;
    }
    yac_cset_global_index(indices, YAC_LOCATION_CELL, grid);
    yac_cdef_points_unstruct(grid, count, YAC_LOCATION_CELL, x, y, &points);
    yac_cdef_mask(grid, count, YAC_LOCATION_CELL, is_sea, &mask);
    free(indices), free(is_sea), free(x), free(y);
    if (model->is_ocean)
        yac_cdef_field_mask("out", component, &points, &mask, 1, model->fields, "1", YAC_TIME_UNIT_SECOND, &sent);
    else
        yac_cdef_field("out", component, &points, 1, model->fields, "1", YAC_TIME_UNIT_SECOND, &sent);
    yac_cdef_field_mask("in", component, &points, &mask, 1, model->fields, "1", YAC_TIME_UNIT_SECOND, &got);

    const char *from = NAMES[model->is_ocean], *to = NAMES[!model->is_ocean];
    int stack, config;
    char every[16];
    sprintf(every, "%d", STEPS_PER_MEAN);
    yac_cget_interp_stack_config(&stack);
    yac_cadd_interp_stack_config_conservative(stack, 1, 0, 1, YAC_CONSERV_FRACAREA);
    if (model->is_ocean) yac_cadd_interp_stack_config_nnn(stack, YAC_NNN_AVG, 1, 0, 1);
    // Regridding on the finer side means that only the coarser field crosses.
    yac_cget_ext_couple_config(&config);
    yac_cset_ext_couple_config_mapping_side(config, model->is_ocean);
    yac_cdef_couple_custom(from, from, "out", to, to, "in", every, YAC_TIME_UNIT_SECOND,
                           YAC_REDUCTION_TIME_AVERAGE, stack, 0, 0, config);
    yac_cenddef();
    packed_out = allocate(count, sizeof(double)), packed_in = allocate(count, sizeof(double));
}

bool coupler_step(const struct model *model, int step, double *out, double *in) {
    double **outs[model->fields], *ins[model->fields];
    int action, error;
    for (int k = 0; k < model->fields; k++) outs[k] = &packed_out, ins[k] = packed_in;
    for (size_t at = 0, next = 0; at < model->count; at++)
        if (model->cells[at] != HOLE) packed_out[next++] = out[at];
    yac_cput(sent, model->fields, outs, &action, &error);
    if (!error) yac_cget(got, model->fields, ins, &action, &error);
    if (error) exit(1);
    for (size_t at = 0, next = 0; at < model->count; at++)
        if (model->cells[at] != HOLE) in[at] = packed_in[next++];
    return action == YAC_ACTION_COUPLING;
}

// A put returns before its message has left, and only calls to MPI move that on.
void coupler_drain(void) { MPI_Barrier(MPI_COMM_WORLD); }

void coupler_finish(void) {
    yac_cfinalize();
    MPI_Finalize();
}
