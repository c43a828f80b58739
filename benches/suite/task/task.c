// Runs the steps of a benchmark, in turns that the driver grants over the socket BENCH_CONTROL.
// Between turns the task sleeps. Without a driver it runs BENCH_STEPS steps and prints their time.

#define _GNU_SOURCE
#include "task.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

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

double *allocate(size_t count) {
    void *memory;
    size_t bytes = (count * sizeof(double) + 63) / 64 * 64;
    if (posix_memalign(&memory, 64, bytes)) die("no memory for %zu bytes", bytes);
    return memory;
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

// A stretch of this task's time: its ends on the host's clock, and the CPU time used in it.
struct span {
    double start, end, cpu;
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
    advance(task, untimed);
    struct span span = span_start();
    advance(task, timed);
    span = span_end(span);
    link_drain();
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
        dprintf(driver, "%d %d %.9f %.9f %.9f\n", task->side, getpid(), span.start, span.end, span.cpu);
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
