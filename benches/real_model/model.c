// The two models: their grids, their decompositions, and the measuring of a task.
//
// REAL_MODEL is "NX NY BLOCK GAUSSIAN FIELDS MEANS FILE". A task appends its figures to FILE, and then
// waits for a lock on it, which measure.py holds until it has read the memory of all tasks.

#include "model.h"

#include <fcntl.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#define RADIANS (M_PI / 180)

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) abort();
    return memory;
}

// Continents with ragged coasts, and land under the ocean grid's pole and around the south pole.
static bool is_sea(double lon, double lat) {
    double x = lon * RADIANS, y = lat * RADIANS;
    double height = cos(y) * (sin(2 * x + 1) + 0.7 * sin(3 * x - 5 * y) + 0.2 * sin(17 * x + 23 * y));
    double from_pole = sin(y) * sin(75 * RADIANS) + cos(y) * cos(75 * RADIANS) * cos(x);
    return height < 0.35 && from_pole < cos(6 * RADIANS) && lat > -62;
}

static double field(double lon, double lat) { return 15 + 10 * cos(lat * RADIANS) * sin(lon * RADIANS); }

// The ocean's grid is regular around a pole at 75 degrees north. Its first and last columns are a halo.
static void ocean_place(const struct model *model, double x, double y, double *lon, double *lat) {
    double around = (x - 1) * 2 * M_PI / (model->nx - 2), up = (-78 + y * 167 / model->ny) * RADIANS;
    double a = cos(up) * cos(around), b = cos(up) * sin(around), c = sin(up), tilt = 15 * RADIANS;
    *lon = atan2(b, a * cos(tilt) + c * sin(tilt)) / RADIANS;
    *lat = asin(c * cos(tilt) - a * sin(tilt)) / RADIANS;
}

static void make_room(struct model *model, size_t count) {
    model->cells = allocate(count, sizeof(size_t));
    model->lon = allocate(count, sizeof(double));
    model->lat = allocate(count, sizeof(double));
    model->corner_lon = allocate(4 * count, sizeof(double));
    model->corner_lat = allocate(4 * count, sizeof(double));
    model->is_sea = allocate(count, 1);
}

// Blocks with a halo of one cell are dealt out in turn. One that is all land is dropped.
static void make_ocean(struct model *model, size_t block) {
    size_t across = (model->nx + block - 1) / block, blocks = across * ((model->ny + block - 1) / block);
    make_room(model, (blocks / model->tasks + 1) * (block + 2) * (block + 2));
    for (size_t number = model->rank; number < blocks; number += model->tasks) {
        size_t at = model->count;
        bool any_sea = false;
        for (size_t j = 0; j < block + 2; j++) {
            for (size_t i = 0; i < block + 2; i++, at++) {
                size_t x = number % across * block + i - 1, y = number / across * block + j - 1;
                bool inside = i - 1 < block && j - 1 < block && x - 1 < model->nx - 2 && y < model->ny;
                model->cells[at] = inside ? y * model->nx + x : HOLE;
                model->is_sea[at] = false;
                if (!inside) continue;
                ocean_place(model, x + 0.5, y + 0.5, &model->lon[at], &model->lat[at]);
                for (int k = 0; k < 4; k++)
                    ocean_place(model, (x + (k == 1 || k == 2) - 1) % (model->nx - 2) + 1, y + (k > 1),
                                &model->corner_lon[4 * at + k], &model->corner_lat[4 * at + k]);
                any_sea |= model->is_sea[at] = is_sea(model->lon[at], model->lat[at]);
            }
        }
        if (any_sea) model->count = at;
    }
}

// A root of the Legendre polynomial of degree `ny`, by Newton's method.
static double gaussian_latitude(size_t row, size_t ny) {
    double x = cos(M_PI * (row + 0.75) / (ny + 0.5));
    for (int round = 0; round < 5; round++) {
        double below = 1, value = x;
        for (size_t m = 2; m <= ny; m++) {
            double next = ((2 * m - 1) * x * value - (m - 1) * below) / m;
            below = value, value = next;
        }
        x -= value * (1 - x * x) / (ny * (below - x * value));
    }
    return asin(x) / RADIANS;
}

static void make_atmosphere(struct model *model) {
    size_t nx = model->nx, ny = model->ny;
    size_t first = ny * model->rank / model->tasks * nx, end = ny * (model->rank + 1) / model->tasks * nx;
    double *centres = model->row_centres = allocate(ny, sizeof(double));
    model->row_edges = allocate(ny + 1, sizeof(double));
    for (size_t y = 0; y < ny; y++) centres[y] = gaussian_latitude(y, ny);
    for (size_t y = 0; y <= ny; y++)
        model->row_edges[y] = y == 0 ? 90 : y == ny ? -90 : (centres[y - 1] + centres[y]) / 2;
    // Its coast lies a little further inland than the ocean's, so that some cells must be filled.
    model->whole_is_sea = allocate(nx * ny, 1);
    for (size_t cell = 0; cell < nx * ny; cell++) {
        double lon = cell % nx * 360.0 / nx, lat = centres[cell / nx];
        model->whole_is_sea[cell] = is_sea(lon, lat) || is_sea(lon + 360.0 / nx, lat);
    }
    make_room(model, model->count = end - first);
    for (size_t at = 0, cell = first; cell < end; at++, cell++) {
        model->cells[at] = cell;
        model->lon[at] = cell % nx * 360.0 / nx;
        model->lat[at] = centres[cell / nx];
        model->is_sea[at] = model->whole_is_sea[cell];
    }
}

struct spent { double user, all; };

static struct spent since(struct spent start) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    double user = usage.ru_utime.tv_sec + usage.ru_utime.tv_usec / 1e6;
    return (struct spent){user - start.user, user + usage.ru_stime.tv_sec + usage.ru_stime.tv_usec / 1e6 - start.all};
}

int main(void) {
    struct model model = {0};
    size_t block, gaussian;
    int means;
    char file[4096];
    const char *settings = getenv("REAL_MODEL");
    if (!settings || sscanf(settings, "%zu %zu %zu %zu %d %d %4095[^\n]", &model.nx, &model.ny, &block,
                            &gaussian, &model.fields, &means, file) != 7) exit(2);
    coupler_join(&model);
    if (!model.is_ocean) model.nx = 4 * gaussian, model.ny = 2 * gaussian;
    model.is_ocean ? make_ocean(&model, block) : make_atmosphere(&model);
    double *out = allocate(model.count, sizeof *out), *in = allocate(model.count, sizeof *in);
    for (size_t at = 0; at < model.count; at++) out[at] = field(model.lon[at], model.lat[at]);

    struct spent none = {0}, start = since(none);
    coupler_start(&model);
    void *unneeded[] = {model.lon, model.lat, model.corner_lon, model.corner_lat, model.whole_is_sea};
    for (size_t k = 0; k < sizeof unneeded / sizeof *unneeded; k++) free(unneeded[k]);
    struct spent set_up = since(start);
    // A coupler may leave work to its first exchange, so that is timed apart.
    int step = 0;
    start = since(none);
    while (!coupler_step(&model, step++, out, in)) {}
    struct spent first = since(start);
    start = since(none);
    for (int left = means * STEPS_PER_MEAN; left > 0; left--) coupler_step(&model, step++, out, in);
    struct spent steps = since(start);

    coupler_drain();

    double error = 0;
    for (size_t at = 0; at < model.count; at++) {
        double off = model.is_sea[at] ? fabs(in[at] - out[at]) : 0;
        error = isnan(off) ? INFINITY : fmax(error, off);
    }
    malloc_trim(0);
    int report = open(file, O_WRONLY | O_APPEND);
    dprintf(report, "%d %zu %g %g %g %g %g %g\n", getpid(), model.count * (2 * sizeof(double) + sizeof(size_t) + 1),
            set_up.all, set_up.user, first.all, first.user, steps.all / (means * STEPS_PER_MEAN), error);
    if (flock(report, LOCK_SH)) exit(2);
    coupler_finish();
    return 0;
}
