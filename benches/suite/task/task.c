// Runs the steps of a benchmark, in turns that the driver grants over the socket BENCH_CONTROL.
// Between turns the task sleeps. Without a driver it runs BENCH_STEPS steps and prints their time.

#define _GNU_SOURCE
#include "task.h"

#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static const size_t HUGE_PAGE = 2 << 20;

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _exit(1);
}

const char *setting(const char *name) {
    const char *value = getenv(name);
    if (!value) die("%s is not set", name);
    return value;
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static void *aligned(size_t alignment, size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, alignment, bytes)) die("no memory for %zu bytes", bytes);
    return memory;
}

double *allocate(size_t count) {
    static char *next, *end;
    size_t bytes = round_up(count * sizeof(double), 64);
    if (strcmp(setting("BENCH_PAGES"), "huge")) return aligned(64, bytes);
    if (bytes > (size_t)(end - next)) {
        size_t pages = round_up(bytes, HUGE_PAGE);
        next = aligned(HUGE_PAGE, pages), end = next + pages;
        madvise(next, pages, MADV_HUGEPAGE);
    }
    next += bytes;
    return (double *)(next - bytes);
}

void *allocate_shared(size_t bytes) {
    static size_t offset;
    bytes = round_up(bytes, HUGE_PAGE);
    int file = open(setting("BENCH_SHARED"), O_RDWR);
    if (file < 0 || posix_fallocate(file, offset, bytes)) die("no shared memory for %zu bytes", bytes);
    void *memory = mmap(aligned(HUGE_PAGE, bytes), bytes, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, offset);
    if (memory == MAP_FAILED) die("cannot map %zu shared bytes", bytes);
    madvise(memory, bytes, MADV_COLLAPSE);
    close(file);
    offset += bytes;
    return memory;
}

void await(const _Atomic long *flag, long value) {
    for (long spins = 0; atomic_load_explicit(flag, memory_order_acquire) < value; spins++)
        if (spins > 1 << 20) sched_yield();
}

bool sends(const struct task *task, int side) {
    return side == A || task->pattern == ROUND_TRIP || task->pattern == CONCURRENT;
}

struct band band_of(const struct task *task, int side, int rank) {
    struct component c = task->components[side];
    if (task->pattern == BROADCAST && side == B) return (struct band){0, c.ny};
    int first = c.ny * rank / c.tasks;
    return (struct band){first, c.ny * (rank + 1) / c.tasks - first};
}

size_t cells_of(const struct task *task) {
    size_t rows = band_of(task, task->side, task->rank).rows;
    return rows * task->components[task->side].nx * task->levels;
}

static struct task read_task(void) {
    static const char *const patterns[] = {"round-trip", "stream", "broadcast", "concurrent"};
    struct task task = {.variant = setting("BENCH_VARIANT")};
    struct component *a = &task.components[A], *b = &task.components[B];
    char pattern[16];
    int count = sscanf(setting("BENCH_WORK"),
                       "%15s a=%dx%d/%d b=%dx%d/%d levels=%d fields=%d sweeps=%d", pattern, &a->nx,
                       &a->ny, &a->tasks, &b->nx, &b->ny, &b->tasks, &task.levels, &task.fields,
                       &task.sweeps);
    if (count != 10 || task.fields > MAX_FIELDS) die("BENCH_WORK is not valid");
    while (strcmp(pattern, patterns[task.pattern]))
        if (task.pattern++ == CONCURRENT) die("there is no pattern %s", pattern);
    return task;
}

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void send_fields(const struct task *task, long step) {
    for (int field = 0; field < task->fields; field++) {
        work_fill(link_slot(field, step), field, step);
        link_commit(field, step);
    }
}

static void read_fields(const struct task *task, long step) {
    for (int field = 0; field < task->fields; field++) {
        work_read(link_view(field, step), field, step);
        link_release(field);
    }
}

static void advance(const struct task *task, long steps) {
    static long step;
    bool sender = sends(task, task->side), reader = sends(task, !task->side);
    bool answers = task->pattern == ROUND_TRIP && task->side == B;
    for (long end = step + steps; step < end; step++) {
        if (sender && !answers) send_fields(task, step);
        if (reader) read_fields(task, step);
        if (answers) send_fields(task, step);
        if (task->sweeps) work_compute();
    }
}

// The time that a flag takes from one of two tasks to the other, or 0 without BENCH_SHARED. It tells
// whether their cores share a cache just now, which on a virtual machine changes.
static double flag_time(int side) {
    enum { TRIES = 4, TRIPS = 40 };
    static struct {
        _Alignas(128) _Atomic long trips;
    } *flags;
    static long trips;
    if (!getenv("BENCH_SHARED")) return 0;
    if (!flags) flags = allocate_shared(2 * sizeof *flags);
    double least = INFINITY;
    for (int try = 0; try < TRIES; try++) {
        double start = seconds(CLOCK_MONOTONIC);
        for (long end = trips + TRIPS; trips < end; trips++) {
            if (side == B) await(&flags[A].trips, trips + 1);
            atomic_store_explicit(&flags[side].trips, trips + 1, memory_order_release);
            if (side == A) await(&flags[B].trips, trips + 1);
        }
        least = fmin(least, (seconds(CLOCK_MONOTONIC) - start) / (2 * TRIPS));
    }
    return least;
}

// A stretch of this task's time: its ends on the host's clock, the CPU time used in it, and the time
// of a flag before and after it.
struct span {
    double start, end, cpu, flag_before, flag_after;
};

static struct span span_start(void) {
    double cpu = seconds(CLOCK_PROCESS_CPUTIME_ID);
    return (struct span){.start = seconds(CLOCK_MONOTONIC), .cpu = cpu};
}

static struct span span_end(struct span span) {
    span.end = seconds(CLOCK_MONOTONIC);
    span.cpu = seconds(CLOCK_PROCESS_CPUTIME_ID) - span.cpu;
    return span;
}

static struct span open_task(struct task *task) {
    struct span span = span_start();
    link_open(task);
    span = span_end(span);
    work_open(task);
    return span;
}

static struct span take_turn(const struct task *task, long untimed, long timed) {
    double flag_before = flag_time(task->side);
    advance(task, untimed);
    struct span span = span_start();
    advance(task, timed);
    span = span_end(span);
    link_drain();
    span.flag_before = flag_before, span.flag_after = flag_time(task->side);
    return span;
}

// Each line from the driver gives two numbers of steps. The first line asks for the set-up instead.
static void serve(struct task *task, const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    int driver = socket(AF_UNIX, SOCK_STREAM, 0);
    if (connect(driver, (struct sockaddr *)&address, sizeof address)) die("cannot reach %s", path);
    FILE *orders = fdopen(driver, "r");
    long untimed, timed, turn = 0;
    while (fscanf(orders, "%ld %ld", &untimed, &timed) == 2) {
        struct span span = turn++ ? take_turn(task, untimed, timed) : open_task(task);
        dprintf(driver, "%d %d %.9f %.9f %.9f %g %g\n", task->side, getpid(), span.start, span.end,
                span.cpu, span.flag_before, span.flag_after);
    }
    if (!turn) die("the driver has gone");
}

static void run_alone(struct task *task, long steps) {
    struct span setup = open_task(task), turn = take_turn(task, 0, steps);
    printf("set-up %.3f ms; %.3f us a step\n", (setup.end - setup.start) * 1e3,
           (turn.end - turn.start) * 1e6 / steps);
}

int main(void) {
    struct task task = read_task();
    const char *control = getenv("BENCH_CONTROL");
    link_begin();
    if (control)
        serve(&task, control);
    else
        run_alone(&task, atol(setting("BENCH_STEPS")));
    link_close();
    return 0;
}
