// Writes, reads and checks fields.
//
// A value is a term for its step, field and level, plus one for its column and one for its row. Its
// area mean over a cell of another grid is then a sum of such terms too, so a reader knows what to
// expect without asking any regridder. All terms are multiples of 1/8: a copied field sums exactly.

#include "task.h"

#include <math.h>

// Every step has its sum checked. So many steps at the start have each value checked as well.
enum { STEPS_CHECKED_IN_FULL = 2, MODEL_LEVELS = 20 };

struct terms {
    double *columns, *rows;
};

static struct terms sent, expected;
static int nx, rows, levels, sweeps;
static double expected_sum, tolerance, forcing, *model;

static double base(long step, int field, int level) { return 256 + step % 64 + field * 3 + level; }
static double column_term(int x) { return x % 29 / 8.0; }
static double row_term(int y) { return y % 17 / 4.0; }
static double sine_of_edge(int y, int ny) { return sin(latitude(y, ny) * M_PI / 180); }

static double overlap(double low, double high, double from, double to) {
    return fmax(0, fmin(high, to) - fmax(low, from));
}

static double mean_of_columns(int x, int source_nx) {
    double west = longitude(x, nx), east = longitude(x + 1, nx), sum = 0;
    for (int i = -source_nx; i < 2 * source_nx; i++)
        sum += column_term((i + source_nx) % source_nx) *
               overlap(west, east, longitude(i, source_nx), longitude(i + 1, source_nx));
    return sum / (east - west);
}

static double mean_of_rows(int y, int ny, int source_ny) {
    double south = sine_of_edge(y, ny), north = sine_of_edge(y + 1, ny), sum = 0;
    for (int j = y * source_ny / ny; j <= (y + 1) * source_ny / ny && j < source_ny; j++)
        sum += row_term(j) *
               overlap(south, north, sine_of_edge(j, source_ny), sine_of_edge(j + 1, source_ny));
    return sum / (north - south);
}

void work_open(const struct task *task) {
    struct component own = task->components[task->side], other = task->components[!task->side];
    struct band band = band_of(task, task->side, task->rank);
    bool copied = own.nx == other.nx && own.ny == other.ny;
    nx = own.nx, rows = band.rows, levels = task->levels, sweeps = task->sweeps;
    tolerance = copied ? 0 : 1e-6;
    sent = (struct terms){allocate(nx), allocate(rows)};
    expected = (struct terms){allocate(nx), allocate(rows)};
    for (int x = 0; x < nx; x++) {
        sent.columns[x] = column_term(x);
        expected.columns[x] = copied ? sent.columns[x] : mean_of_columns(x, other.nx);
        expected_sum += expected.columns[x] * rows;
    }
    for (int y = 0; y < rows; y++) {
        sent.rows[y] = row_term(band.first + y);
        expected.rows[y] = copied ? sent.rows[y] : mean_of_rows(band.first + y, own.ny, other.ny);
        expected_sum += expected.rows[y] * nx;
    }
    if (sweeps) {
        size_t count = (size_t)nx * rows * MODEL_LEVELS;
        model = allocate(count);
        for (size_t i = 0; i < count; i++) model[i] = 280;
    }
}

void work_fill(double *restrict values, int field, long step) {
    const double *restrict columns = sent.columns;
    for (int level = 0; level < levels; level++)
        for (int y = 0; y < rows; y++, values += nx) {
            double start = base(step, field, level) + sent.rows[y];
            for (int x = 0; x < nx; x++) values[x] = start + columns[x];
        }
}

// With four vectors of partial sums, memory sets the pace and not the latency of an addition.
static double sum_of(const double *values, size_t count) {
    typedef double vector __attribute__((vector_size(32), aligned(8), may_alias));
    vector sums[4] = {0};
    size_t i = 0;
    for (; i + 16 <= count; i += 16)
        for (int k = 0; k < 4; k++) sums[k] += *(const vector *)(values + i + 4 * k);
    vector total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double sum = (total[0] + total[1]) + (total[2] + total[3]);
    for (; i < count; i++) sum += values[i];
    return sum;
}

static bool agrees(double value, double wanted) { return fabs(value - wanted) <= tolerance * wanted; }

static void check_each(const double *values, int field, long step, int level) {
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < nx; x++, values++) {
            double wanted = base(step, field, level) + expected.rows[y] + expected.columns[x];
            if (!agrees(*values, wanted))
                die("step %ld, field %d, level %d, row %d, column %d: got %.15g, not %.15g", step,
                    field, level, y, x, *values, wanted);
        }
}

void work_read(const double *values, int field, long step) {
    size_t count = (size_t)nx * rows;
    for (int level = 0; level < levels; level++, values += count) {
        if (step < STEPS_CHECKED_IN_FULL) check_each(values, field, step, level);
        double sum = sum_of(values, count), wanted = base(step, field, level) * count + expected_sum;
        if (!agrees(sum, wanted))
            die("step %ld, field %d, level %d: the sum is %.15g, not %.15g", step, field, level, sum,
                wanted);
    }
    forcing = values[-1];
}

// Stands in for a model's own step: what was last read diffuses down through every column.
void work_compute(void) {
    size_t count = (size_t)nx * rows;
    for (size_t i = 0; i < count; i++) model[i] = forcing;
    for (int sweep = 0; sweep < sweeps; sweep++)
        for (int level = 1; level < MODEL_LEVELS - 1; level++) {
            double *here = model + level * count;
            const double *above = here - count, *below = here + count;
            for (size_t i = 0; i < count; i++) here[i] += 0.1 * (above[i] - 2 * here[i] + below[i]);
        }
}
