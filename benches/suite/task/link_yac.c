// YAC, through its C interface, for one field each way between two tasks.
//
// The program is a shared library that Python loads and calls.

#include "task.h"
#include "yac.h"

#include <math.h>
#include <mpi.h>
#include <stdlib.h>

static int out, in, levels;
static double **sent, ***sent_sets, **received;

static double *radians(double (*axis)(double, int), int cells, double offset) {
    double *values = allocate(cells + 1);
    for (int i = 0; i <= cells; i++) values[i] = axis(i + offset, cells) * M_PI / 180;
    return values;
}

static double **by_level(size_t cells) {
    double **starts = malloc(levels * sizeof *starts), *values = allocate(cells);
    for (int level = 0; level < levels; level++) starts[level] = values + cells / levels * level;
    return starts;
}

static void couple(const struct task *task) {
    struct component own = task->components[task->side], other = task->components[!task->side];
    const char *from = SIDE_NAMES[task->side], *to = SIDE_NAMES[!task->side];
    int stack, config;
    yac_cget_interp_stack_config(&stack);
    yac_cadd_interp_stack_config_conservative(stack, 1, 0, 1, YAC_CONSERV_FRACAREA);
    // Regridding on the finer side means that only the coarser field crosses.
    yac_cget_ext_couple_config(&config);
    yac_cset_ext_couple_config_mapping_side(config, own.nx * own.ny > other.nx * other.ny);
    yac_cdef_couple_custom(from, from, "out", to, to, "in", "1", YAC_TIME_UNIT_SECOND,
                           YAC_REDUCTION_TIME_NONE, stack, 0, 0, config);
}

void link_begin(void) { MPI_Init(NULL, NULL); }

void link_open(struct task *task) {
    MPI_Comm_rank(MPI_COMM_WORLD, &task->side);
    struct component own = task->components[task->side];
    const char *name = SIDE_NAMES[task->side];
    int component, grid, points;
    levels = task->levels;
    yac_cinit();
    yac_cdef_calendar(YAC_PROLEPTIC_GREGORIAN);
    yac_cdef_datetime("2000-01-01T00:00:00", "2010-01-01T00:00:00");
    yac_cdef_comp(name, &component);
    yac_cdef_grid_reg2d(name, (int[]){own.nx, own.ny + 1}, (int[]){1, 0},
                        radians(longitude, own.nx, 0), radians(latitude, own.ny, 0), &grid);
    yac_cdef_points_reg2d(grid, (int[]){own.nx, own.ny}, YAC_LOCATION_CELL,
                          radians(longitude, own.nx, 0.5), radians(latitude, own.ny, 0.5), &points);
    yac_cdef_field("out", component, &points, 1, levels, "1", YAC_TIME_UNIT_SECOND, &out);
    yac_cdef_field("in", component, &points, 1, levels, "1", YAC_TIME_UNIT_SECOND, &in);
    couple(task);
    yac_cenddef();

    sent = by_level(cells_of(task));
    received = by_level(cells_of(task));
    sent_sets = malloc(levels * sizeof *sent_sets);
    for (int level = 0; level < levels; level++) sent_sets[level] = &sent[level];
}

double *link_slot(int field, long step) { return sent[0]; }

void link_commit(int field, long step) {
    int action, error;
    yac_cput(out, levels, sent_sets, &action, &error);
    if (error) die("YAC's put returned %d", error);
}

const double *link_view(int field, long step) {
    int action, error;
    yac_cget(in, levels, received, &action, &error);
    if (error) die("YAC's get returned %d", error);
    return received[0];
}

void link_release(int field) {}

// A put returns before its message has left.
void link_drain(void) { MPI_Barrier(MPI_COMM_WORLD); }

void link_close(void) {
    yac_cfinalize();
    MPI_Finalize();
}
