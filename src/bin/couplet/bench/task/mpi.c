// MPI's side of `couplet bench`: one task of an exchange between two components.
//
// It takes the same orders, and does the same work on the values, as Couplet's side. mod.rs, in this
// folder, describes the orders. The only argument is the socket on which they come.

#define _GNU_SOURCE
#include <fcntl.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, VALUES_IN_A_LINE = 8, SPINS_BEFORE_YIELDING = 1 << 20 };

// Older C libraries lack this advice, and older kernels refuse it.
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

enum way { BLOCKING, NON_BLOCKING, WINDOW_AND_MESSAGE, WINDOW_AND_FLAG, WAYS };
static const char *const WAY_NAMES[WAYS] = {"blocking", "non-blocking", "window-and-message",
                                            "window-and-flag"};

// A counter that has a pair of cache lines to itself.
struct flag {
    _Alignas(128) _Atomic long count;
};

// What a task writes in the shared window.
struct segment {
    struct flag sent;
    uint64_t values[];
};

// A stretch of a field's values.
struct band {
    size_t first, count;
};

// A task of the other component whose band overlaps this task's.
struct partner {
    int seat;
    struct band band, overlap;
    const struct segment *segment;
};

static int driver, seat, tasks, crowded;
static MPI_Comm world;

// The case that is being timed.
static struct exchange {
    int fields, partner_count, room_count;
    // Whether this task is of the second component, which reads first and then answers.
    bool answers;
    long step, meetings, probes;
    struct band band;
    struct partner *partners;
    uint64_t *outgoing, *incoming;
    MPI_Request *sends, *receives;
    MPI_Win window;
    struct segment *segment;
    // The stretches of addresses in which segments are mapped a second time.
    struct iovec *rooms;
    // The layout is that of board.rs.
    struct board {
        struct flag arrivals, probes[2];
    } *board;
} current;

__attribute__((format(printf, 1, 2), noreturn)) static void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    _exit(1);
}

static double seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static size_t round_up(size_t count, size_t unit) { return (count + unit - 1) / unit * unit; }

// ---- The work on the values, which is that of values.rs, on vectors of the same width.

#if defined __AVX512VBMI2__
enum { LANES = 8 };
#elif defined __AVX2__
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
typedef uint64_t vector __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
static const union {
    uint64_t each[8];
    vector all;
} LANE_NUMBERS = {{0, 1, 2, 3, 4, 5, 6, 7}};

static uint64_t first_value(long step, int field, bool answer) {
    uint64_t mixed = (2 * (uint64_t)step + answer) * 0x9e3779b1 + field * (uint64_t)0x85ebca6b;
    return 0x3ff0000000000000 + mixed % ((uint64_t)1 << 48);
}

__attribute__((noinline)) static void fill(uint64_t *values, size_t count, uint64_t first) {
    vector next = LANE_NUMBERS.all + first;
    size_t i = 0;
    for (; i + 4 * LANES <= count; i += 4 * LANES, next += 4 * LANES)
        for (int k = 0; k < 4; k++) *(vector *)(values + i + k * LANES) = next + (uint64_t)k * LANES;
    for (; i + LANES <= count; i += LANES, next += LANES) *(vector *)(values + i) = next;
    for (; i < count; i++) values[i] = first + i;
}

__attribute__((noinline)) static bool is_right(const uint64_t *values, size_t count, uint64_t first) {
    vector next = LANE_NUMBERS.all + first, wrong[4] = {{0}};
    size_t i = 0;
    for (; i + 4 * LANES <= count; i += 4 * LANES, next += 4 * LANES)
        for (int k = 0; k < 4; k++)
            wrong[k] |= *(const vector *)(values + i + k * LANES) ^ (next + (uint64_t)k * LANES);
    vector all = wrong[0] | wrong[1] | wrong[2] | wrong[3];
    for (; i + LANES <= count; i += LANES, next += LANES) all |= *(const vector *)(values + i) ^ next;
    uint64_t any = 0;
    for (int lane = 0; lane < LANES; lane++) any |= all[lane];
    for (; i < count; i++) any |= values[i] ^ (first + i);
    return !any;
}

static void check(const uint64_t *values, struct band band, int field) {
    uint64_t first = first_value(current.step, field, !current.answers) + band.first;
    if (is_right(values, band.count, first)) return;
    size_t i = 0;
    while (i < band.count && values[i] == first + i) i++;
    die("value %zu of field %d is wrong in step %ld", band.first + i, field, current.step);
}

static double time_of_work_alone(void) {
    enum { COUNT = 2048, TRIES = 20, PASSES = 16 };
    static _Alignas(64) uint64_t values[COUNT];
    double least = 1;
    for (int try = 0; try < TRIES; try++) {
        double start = seconds(CLOCK_MONOTONIC);
        for (int pass = 0; pass < PASSES; pass++) {
            fill(values, COUNT, pass);
            if (!is_right(values, COUNT, pass)) die("the compiler has broken the check of values");
        }
        double each = (seconds(CLOCK_MONOTONIC) - start) / PASSES;
        if (each < least) least = each;
    }
    return least;
}

// ---- Waiting.

static void await(const struct flag *flag, long count) {
    long spins = crowded ? SPINS_BEFORE_YIELDING : 0;
    while (atomic_load_explicit(&flag->count, memory_order_acquire) < count)
        if (spins++ >= SPINS_BEFORE_YIELDING) sched_yield();
}

// Not every MPI gives up its core while it waits, which it must if tasks outnumber cores.
static void complete(MPI_Request *requests, int count) {
    if (!crowded) {
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
        return;
    }
    for (int done = 0;; sched_yield()) {
        MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE);
        if (done) return;
    }
}

// Waits for all tasks. MPI may still hold a message that it has accepted, so it is kept moving.
static void meet(void) {
    long all = ++current.meetings * tasks;
    atomic_fetch_add(&current.board->arrivals.count, 1);
    for (int found; atomic_load(&current.board->arrivals.count) < all;) {
        MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, world, &found, MPI_STATUS_IGNORE);
        if (crowded) sched_yield();
    }
}

static double time_of_flag(void) {
    enum { TRIES = 4, TRIPS = 40 };
    if (tasks != 2 || crowded) return 0;
    struct flag *own = &current.board->probes[seat], *other = &current.board->probes[!seat];
    double least = 1;
    for (int try = 0; try < TRIES; try++) {
        double start = seconds(CLOCK_MONOTONIC);
        for (int trip = 0; trip < TRIPS; trip++) {
            long count = ++current.probes;
            if (current.answers) await(other, count);
            atomic_store_explicit(&own->count, count, memory_order_release);
            if (!current.answers) await(other, count);
        }
        double each = (seconds(CLOCK_MONOTONIC) - start) / (2 * TRIPS);
        if (each < least) least = each;
    }
    return least;
}

// ---- The ways to exchange. One buffer each way is enough, since every step is a round trip.

// Where a field starts among the fields of a band.
static size_t start_of(int field, struct band band) {
    return field * round_up(band.count, VALUES_IN_A_LINE);
}

// Where the values of `part` lie among the fields of a band.
static size_t offset_of(struct band part, int field, struct band band) {
    return start_of(field, band) + part.first - band.first;
}

static void fill_field(uint64_t *fields, int field) {
    uint64_t first = first_value(current.step, field, current.answers) + current.band.first;
    fill(fields + start_of(field, current.band), current.band.count, first);
}

static void send_messages(bool blocking) {
    for (int field = 0; field < current.fields; field++) {
        MPI_Request *requests = current.sends + field * current.partner_count;
        if (!blocking) complete(requests, current.partner_count);
        fill_field(current.outgoing, field);
        for (int p = 0; p < current.partner_count; p++) {
            const struct partner *to = &current.partners[p];
            uint64_t *part = current.outgoing + offset_of(to->overlap, field, current.band);
            if (blocking)
                MPI_Send(part, to->overlap.count, MPI_DOUBLE, to->seat, field, world);
            else
                MPI_Isend(part, to->overlap.count, MPI_DOUBLE, to->seat, field, world, &requests[p]);
        }
    }
}

static void receive_field(int field, bool blocking) {
    MPI_Request *requests = current.receives + field * current.partner_count;
    for (int p = 0; p < current.partner_count; p++) {
        const struct partner *from = &current.partners[p];
        uint64_t *part = current.incoming + offset_of(from->overlap, field, current.band);
        if (blocking)
            MPI_Recv(part, from->overlap.count, MPI_DOUBLE, from->seat, field, world, MPI_STATUS_IGNORE);
        else
            MPI_Irecv(part, from->overlap.count, MPI_DOUBLE, from->seat, field, world, &requests[p]);
    }
}

// Without blocking, all receives are posted while the other side is still at work.
static void receive_messages(bool blocking) {
    for (int field = 0; !blocking && field < current.fields; field++) receive_field(field, false);
    for (int field = 0; field < current.fields; field++) {
        if (blocking)
            receive_field(field, true);
        else
            complete(current.receives + field * current.partner_count, current.partner_count);
        check(current.incoming + start_of(field, current.band), current.band, field);
    }
}

static long count_after(int field) { return current.step * current.fields + field + 1; }

static void write_window(bool by_message) {
    for (int field = 0; field < current.fields; field++) {
        fill_field(current.segment->values, field);
        MPI_Win_sync(current.window);
        if (!by_message)
            atomic_store_explicit(&current.segment->sent.count, count_after(field), memory_order_release);
        for (int p = 0; by_message && p < current.partner_count; p++)
            MPI_Send(NULL, 0, MPI_BYTE, current.partners[p].seat, field, world);
    }
}

static void read_window(bool by_message) {
    for (int field = 0; field < current.fields; field++)
        for (int p = 0; p < current.partner_count; p++) {
            const struct partner *from = &current.partners[p];
            if (by_message)
                MPI_Recv(NULL, 0, MPI_BYTE, from->seat, field, world, MPI_STATUS_IGNORE);
            else
                await(&from->segment->sent, count_after(field));
            MPI_Win_sync(current.window);
            check(from->segment->values + offset_of(from->overlap, field, from->band), from->overlap, field);
        }
}

static void send_fields(enum way way) {
    if (way <= NON_BLOCKING)
        send_messages(way == BLOCKING);
    else
        write_window(way == WINDOW_AND_MESSAGE);
}

static void advance(enum way way, long steps) {
    for (long end = current.step + steps; current.step < end; current.step++) {
        if (!current.answers) send_fields(way);
        if (way <= NON_BLOCKING)
            receive_messages(way == BLOCKING);
        else
            read_window(way == WINDOW_AND_MESSAGE);
        if (current.answers) send_fields(way);
    }
    complete(current.sends, current.fields * current.partner_count);
}

// ---- Setting a case up.

static void *allocate(size_t alignment, size_t bytes) {
    void *memory;
    if (posix_memalign(&memory, alignment, bytes)) die("there is no memory for %zu bytes", bytes);
    return memory;
}

static uint64_t *allocate_fields(void) {
    size_t bytes = round_up(8 * start_of(current.fields, current.band), HUGE_PAGE);
    void *memory = allocate(HUGE_PAGE, bytes);
    madvise(memory, bytes, MADV_HUGEPAGE);
    return memset(memory, 0, bytes);
}

static MPI_Request *allocate_requests(void) {
    int count = current.fields * current.partner_count;
    MPI_Request *requests = allocate(64, count * sizeof *requests);
    for (int i = 0; i < count; i++) requests[i] = MPI_REQUEST_NULL;
    return requests;
}

static struct band band_of(int task, size_t columns, size_t rows, int starters) {
    size_t rank = task < starters ? task : task - starters;
    size_t among = task < starters ? starters : tasks - starters;
    size_t first = rows * rank / among, end = rows * (rank + 1) / among;
    return (struct band){first * columns, (end - first) * columns};
}

static void find_partners(size_t columns, size_t rows, int starters) {
    struct band own = current.band;
    current.partners = allocate(64, tasks * sizeof *current.partners);
    for (int task = 0; task < tasks; task++) {
        struct band band = band_of(task, columns, rows, starters);
        size_t first = own.first > band.first ? own.first : band.first;
        size_t own_end = own.first + own.count, their_end = band.first + band.count;
        size_t end = own_end < their_end ? own_end : their_end;
        if ((task >= starters) != current.answers && first < end)
            current.partners[current.partner_count++] = (struct partner){task, band, {first, end - first}};
    }
}

// Where an address lies in the file that is mapped there.
static size_t offset_in_file(const void *address) {
    size_t at = (uintptr_t)address, start, end, offset;
    FILE *maps = fopen("/proc/self/maps", "r");
    do {
        if (!maps || fscanf(maps, "%zx-%zx %*s %zx%*[^\n]", &start, &end, &offset) != 3)
            die("cannot find MPI's window in /proc/self/maps");
    } while (at < start || at >= end);
    fclose(maps);
    return offset + at - start;
}

static size_t segment_bytes(struct band band) {
    return round_up(sizeof(struct segment) + 8 * start_of(current.fields, band), HUGE_PAGE);
}

// A huge page must be aligned both in the window's file and in memory, and MPI maps that file anywhere.
// So the segment starts on a huge page of the file, and is mapped a second time if need be.
static struct segment *map_segment(int task, struct band band) {
    MPI_Aint size;
    int unit;
    char *start;
    MPI_Win_shared_query(current.window, task, &size, &unit, &start);
    start += -offset_in_file(start) % HUGE_PAGE;
    if ((uintptr_t)start % HUGE_PAGE == 0) return (struct segment *)start;
    size_t bytes = segment_bytes(band);
    char *room = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *aligned = (char *)round_up((uintptr_t)room, HUGE_PAGE);
    // This is the system call itself, since MPIs put hooks on mremap that may not pass the new address on.
    if (room == MAP_FAILED || syscall(SYS_mremap, start, 0L, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, aligned) < 0)
        die("cannot map MPI's window on huge pages: %m");
    current.rooms[current.room_count++] = (struct iovec){room, bytes + HUGE_PAGE};
    return (struct segment *)aligned;
}

// Each task's segment has huge pages of its own, which it touches first, as on the floor.
static void open_window(void) {
    size_t bytes = segment_bytes(current.band);
    void *start;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate_shared(bytes + HUGE_PAGE, 1, info, world, &start, &current.window);
    MPI_Info_free(&info);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, current.window);
    current.rooms = allocate(64, tasks * sizeof *current.rooms);
    current.segment = map_segment(seat, current.band);
    for (char *page = (char *)current.segment; page < (char *)current.segment + bytes; page += HUGE_PAGE) {
        *page = 0;
        madvise(page, HUGE_PAGE, MADV_COLLAPSE);
    }
    memset(current.segment, 0, bytes);
    for (int p = 0; p < current.partner_count; p++)
        current.partners[p].segment = map_segment(current.partners[p].seat, current.partners[p].band);
}

static void close_case(void) {
    if (!current.board) return;
    for (int r = 0; r < current.room_count; r++) munmap(current.rooms[r].iov_base, current.rooms[r].iov_len);
    if (current.segment) MPI_Win_unlock_all(current.window), MPI_Win_free(&current.window);
    free(current.outgoing), free(current.incoming), free(current.rooms);
    free(current.sends), free(current.receives), free(current.partners);
    munmap(current.board, sizeof *current.board);
    current = (struct exchange){0};
}

static void open_case(const char *order) {
    size_t columns, rows;
    int starters;
    char path[64];
    close_case();
    if (sscanf(order, "case %zu %zu %d %d %63s", &columns, &rows, &current.fields, &starters, path) != 5)
        die("cannot read the order %s", order);
    int file = open(path, O_RDWR);
    current.board = mmap(NULL, sizeof *current.board, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (current.board == MAP_FAILED) die("cannot map %s: %m", path);
    close(file);
    current.answers = seat >= starters;
    current.band = band_of(seat, columns, rows, starters);
    find_partners(columns, rows, starters);
    current.outgoing = allocate_fields(), current.incoming = allocate_fields();
    current.sends = allocate_requests(), current.receives = allocate_requests();
    if (strstr(order, "window")) open_window();
    dprintf(driver, "ready\n");
}

// ---- Taking orders.

static void take_turn(const char *order) {
    char name[32];
    long untimed, timed;
    enum way way = 0;
    if (sscanf(order, "turn %31s %ld %ld", name, &untimed, &timed) != 3)
        die("cannot read the order %s", order);
    while (strcmp(name, WAY_NAMES[way]))
        if (++way == WAYS) die("there is no way %s", name);
    double flag_before = time_of_flag();
    advance(way, untimed);
    meet();
    double start = seconds(CLOCK_MONOTONIC);
    advance(way, timed);
    double end = seconds(CLOCK_MONOTONIC);
    meet();
    double flag_after = time_of_flag();
    dprintf(driver, "%.9f %.9f %.9f %g %g\n", start, end, seconds(CLOCK_PROCESS_CPUTIME_ID), flag_before,
            flag_after);
}

// Ends the task if the driver dies, even while it waits in MPI. This thread only sleeps.
static void *watch_driver(void *unused) {
    struct pollfd hang_up = {.fd = driver};
    while (poll(&hang_up, 1, -1) < 1) continue;
    _exit(1);
}

static void bind_to(int cpu) {
    if (cpu < 0) return;
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(0, sizeof cpus, &cpus)) die("cannot bind a task to processor %d: %m", cpu);
}

// The task binds itself before MPI_Init, so that MPI's own memory lies beside its core, and again after
// it, since some MPIs bind it elsewhere.
static void take_seat(FILE *orders) {
    char order[256], library[MPI_MAX_LIBRARY_VERSION_STRING];
    int cpu, size, length;
    if (!fgets(order, sizeof order, orders)) die("the benchmark has ended");
    if (sscanf(order, "seat %d %d %d %d", &seat, &tasks, &cpu, &crowded) != 4)
        die("cannot read the order %s", order);
    bind_to(cpu);
    MPI_Init(NULL, NULL);
    bind_to(cpu);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size != tasks)
        die("MPI sees %d of the %d tasks, so the launcher and the compiler belong to different MPIs",
            size, tasks);
    MPI_Comm_split(MPI_COMM_WORLD, 0, seat, &world);
    MPI_Get_library_version(library, &length);
    dprintf(driver, "%g %.*s\n", time_of_work_alone(), (int)strcspn(library, ",\n"), library);
}

int main(int count, char **arguments) {
    if (count != 2) die("this program is for `couplet bench` to start");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", arguments[1]);
    driver = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(driver, (struct sockaddr *)&address, sizeof address))
        die("cannot reach %s: %m. Every task must run on the host of `couplet bench`", arguments[1]);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, watch_driver, NULL)) die("cannot start a thread");

    FILE *orders = fdopen(driver, "r");
    take_seat(orders);
    for (char order[256]; fgets(order, sizeof order, orders);)
        strncmp(order, "case", 4) ? take_turn(order) : open_case(order);
    close_case();
    MPI_Finalize();
    return 0;
}
