// One task of a benchmark between two components, `a` and `b`.
//
// task.c and work.c are compiled once. Linked with one of the link_*.c files, they make the program
// for Couplet, for an MPI library or for YAC, so all of these run the same instructions on the data.

#ifndef TASK_H
#define TASK_H

#include <stdbool.h>
#include <stddef.h>

enum { A, B, MAX_FIELDS = 32 };

enum pattern {
    ROUND_TRIP, // `a` sends; `b` reads and answers; `a` reads.
    STREAM,     // `a` sends, and each task of `b` reads its band.
    BROADCAST,  // `a` sends, and each task of `b` reads everything.
    CONCURRENT, // Both send, then both read, then both compute.
};

// A regular global grid, split among tasks in bands of rows.
struct component {
    int nx, ny, tasks;
};

struct task {
    enum pattern pattern;
    struct component components[2];
    int levels, fields, sweeps;
    // How the link is to be used; each has its own names.
    const char *variant;
    int side, rank;
};

struct band {
    int first, rows;
};

static const char *const SIDE_NAMES[] = {"a", "b"};

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *setting(const char *name);
// An array of the task's own.
double *allocate(size_t count);
bool sends(const struct task *task, int side);
struct band band_of(const struct task *task, int side, int rank);
// The number of values of one field that this task holds.
size_t cells_of(const struct task *task);

// A point of an axis in degrees. Edges are at whole indices and centres half-way between them.
static inline double longitude(double index, int nx) { return (index - 0.5) * 360 / nx; }
static inline double latitude(double index, int ny) { return index * 180 / ny - 90; }

// The work, which is the same for every link.
void work_open(const struct task *task);
void work_fill(double *values, int field, long step);
// Reads every value, and ends the process unless they are what the other side sent.
void work_read(const double *values, int field, long step);
void work_compute(void);

// Starts the library. This is not timed.
void link_begin(void);
// Sets the task's side and rank, and does everything that must precede the first exchange.
void link_open(struct task *task);
double *link_slot(int field, long step);
void link_commit(int field, long step);
const double *link_view(int field, long step);
void link_release(int field);
// Returns when no other task needs this one to be awake.
void link_drain(void);
void link_close(void);

#endif
