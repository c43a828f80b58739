// A task of a coupled model that is shaped like a real one, and what each coupler does for it.

#include <stdbool.h>
#include <stddef.h>

#define HOLE ((size_t)-1)

struct model {
    bool is_ocean;
    int rank, tasks, fields;
    // The whole grid.
    size_t nx, ny;
    // The task's array: each element's cell, or HOLE in a halo. The atmosphere's is a band of rows.
    size_t count, *cells;
    // By element, in degrees. The atmosphere has no use for the corners.
    double *lon, *lat, *corner_lon, *corner_lat;
    unsigned char *is_sea;
    // The atmosphere's ny + 1 edges of rows, from north to south, and its mask for the whole grid.
    double *row_centres, *row_edges;
    unsigned char *whole_is_sea;
};

// Each field is sent at every step, and its mean is got at every second one.
#define STEPS_PER_MEAN 2

// Sets `is_ocean`, `rank` and `tasks`.
void coupler_join(struct model *model);
void coupler_start(const struct model *model);
// Sends `out` as every field, and gets each into `in`. Returns whether that was due.
bool coupler_step(const struct model *model, int step, double *out, double *in);
// Returns once no other task needs anything more from this one.
void coupler_drain(void);
void coupler_finish(void);

void *allocate(size_t count, size_t size);
