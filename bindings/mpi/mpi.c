/* All that Couplet asks of MPI.
 *
 * MPI libraries differ in their binary interface, so this file is compiled by the `mpicc` of the
 * models, and Couplet calls it through a table whose types are plain C. src/mpi/library.rs declares
 * the same table; a change to either raises VERSION in both.
 *
 * A communicator crosses as its Fortran handle. Errors are fatal on Couplet's own communicator, so
 * no function returns one. Couplet makes one call at a time for each endpoint.
 */
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { VERSION = 4 };
enum state { NOT_STARTED, RUNNING, ENDED };

/* A duplicate of a communicator, and its open requests in slots that Couplet numbers. */
struct endpoint {
    MPI_Comm comm;
    /* Until all ranks have joined in the duplication. */
    MPI_Request opening;
    int capacity;
    MPI_Request *requests;
    MPI_Status *statuses;
};

static int open_endpoints;

struct hook {
    void (*call)(void *);
    void *context;
};

struct place {
    int rank, size;
    /* Whether threads may call MPI at once, and whether they may in turn. */
    int is_multiple, is_serialized;
    /* Whether the caller is the thread that started MPI. */
    int is_main_thread;
};

static int state(void) {
    int started, ended;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    return ended ? ENDED : started ? RUNNING : NOT_STARTED;
}

static void start(void) {
    int granted;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &granted);
}

static void end(void) { MPI_Finalize(); }

static void abort_job(int status) { MPI_Abort(MPI_COMM_WORLD, status); }

static int world(void) { return (int)MPI_Comm_c2f(MPI_COMM_WORLD); }

static void find_place(int handle, struct place *place) {
    MPI_Comm comm = MPI_Comm_f2c((MPI_Fint)handle);
    int level;
    MPI_Comm_rank(comm, &place->rank);
    MPI_Comm_size(comm, &place->size);
    MPI_Query_thread(&level);
    place->is_multiple = level == MPI_THREAD_MULTIPLE;
    place->is_serialized = level >= MPI_THREAD_SERIALIZED;
    MPI_Is_thread_main(&place->is_main_thread);
}

/* Only these ranks of the world take part. */
static int communicator(int first, int count) {
    int range[1][3] = {{first, first + count - 1, 1}};
    MPI_Group all, some;
    MPI_Comm comm;
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_range_incl(all, 1, range, &some);
    MPI_Comm_create_group(MPI_COMM_WORLD, some, 0, &comm);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return (int)MPI_Comm_c2f(comm);
}

static void *resized(void *memory, size_t bytes) {
    memory = realloc(memory, bytes);
    if (!memory) abort_job(1);
    return memory;
}

static int run_hook(MPI_Comm self, int key, void *attribute, void *extra) {
    struct hook *hook = attribute;
    (void)self, (void)key, (void)extra;
    hook->call(hook->context);
    free(hook);
    return MPI_SUCCESS;
}

/* Has MPI_Finalize begin with `call(context)`, while all of MPI still works. It deletes the attributes
 * of MPI_COMM_SELF first, from the last to the first. */
static void at_finalize(void (*call)(void *), void *context) {
    struct hook *hook = resized(NULL, sizeof *hook);
    int key;
    *hook = (struct hook){call, context};
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, run_hook, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, hook);
    MPI_Comm_free_keyval(&key);
}

/* With MPICH before 4.2 on UCX, a rank that has closed its connections answers no more, so one that
 * closes its own later can wait for ever. Over TCP that happens to any program. Here every pair trades
 * a message, after which neither can close without the other's answer, and the pause keeps a rank
 * from answering before it has begun to close. */
static void line_up_for_closing(MPI_Comm comm, int is_last) {
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
    /* src/mpi/pieces.rs has the lower tags. */
    const int tag = 2;
    const double pause_seconds = 0.3;
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, size;
    MPI_Get_library_version(library, &length);
    if (!strstr(library, "ch4:ucx")) return;
    MPI_Comm_size(comm, &size);
    MPI_Request *requests = resized(NULL, 2 * (size_t)size * sizeof *requests);
    for (int rank = 0; rank < size; rank++) {
        MPI_Irecv(NULL, 0, MPI_BYTE, rank, tag, comm, &requests[2 * rank]);
        MPI_Isend(NULL, 0, MPI_BYTE, rank, tag, comm, &requests[2 * rank + 1]);
    }
    for (int next = 0, is_done; next < 2 * size; next += is_done) {
        MPI_Test(&requests[next], &is_done, MPI_STATUS_IGNORE);
        if (!is_done) poll(NULL, 0, 1);
    }
    free(requests);
    for (double end = MPI_Wtime() + pause_seconds; is_last && MPI_Wtime() < end;) poll(NULL, 0, 1);
#else
    (void)comm, (void)is_last;
#endif
}

static void close_endpoint(void *context) {
    struct endpoint *endpoint = context;
    open_endpoints--;
    /* A duplication cannot be cancelled. */
    if (endpoint->opening != MPI_REQUEST_NULL) return;
    for (int slot = 0; slot < endpoint->capacity; slot++) {
        if (endpoint->requests[slot] == MPI_REQUEST_NULL) continue;
        MPI_Cancel(&endpoint->requests[slot]);
        MPI_Wait(&endpoint->requests[slot], MPI_STATUS_IGNORE);
    }
    line_up_for_closing(endpoint->comm, open_endpoints == 0);
    MPI_Comm_free(&endpoint->comm);
    free(endpoint->requests);
    free(endpoint->statuses);
    free(endpoint);
}

/* An error here mostly means that another rank has died. This leaves its launcher the time to say so
 * and to end the job, so that the first cause is not buried under its effects. */
static void fail(MPI_Comm *comm, int *code, ...) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    (void)comm;
    sleep(3);
    MPI_Error_string(*code, text, &length);
    fprintf(stderr, "error: a message between Couplet's tasks has failed: %s\n", text);
    abort_job(1);
}

/* Collective, but it waits for no other rank. The endpoint lasts until MPI_Finalize. */
static struct endpoint *open_endpoint(int handle) {
    struct endpoint *endpoint = resized(NULL, sizeof *endpoint);
    *endpoint = (struct endpoint){.capacity = 0};
    MPI_Comm_idup(MPI_Comm_f2c((MPI_Fint)handle), &endpoint->comm, &endpoint->opening);
    open_endpoints++;
    at_finalize(close_endpoint, endpoint);
    return endpoint;
}

/* Whether all ranks have opened theirs. No send or receive may start before that. */
static int is_open(struct endpoint *endpoint) {
    MPI_Errhandler handler;
    int done;
    MPI_Test(&endpoint->opening, &done, MPI_STATUS_IGNORE);
    if (!done) return 0;
    MPI_Comm_create_errhandler(fail, &handler);
    MPI_Comm_set_errhandler(endpoint->comm, handler);
    MPI_Errhandler_free(&handler);
    return 1;
}

static MPI_Request *request(struct endpoint *endpoint, int slot) {
    if (slot >= endpoint->capacity) {
        size_t capacity = 2 * (size_t)slot + 16;
        endpoint->requests = resized(endpoint->requests, capacity * sizeof(MPI_Request));
        endpoint->statuses = resized(endpoint->statuses, capacity * sizeof(MPI_Status));
        while ((size_t)endpoint->capacity < capacity)
            endpoint->requests[endpoint->capacity++] = MPI_REQUEST_NULL;
    }
    return &endpoint->requests[slot];
}

static void start_send(struct endpoint *endpoint, int slot, int to, int tag, const void *bytes, int length) {
    MPI_Isend(bytes, length, MPI_BYTE, to, tag, endpoint->comm, request(endpoint, slot));
}

/* A negative `from` stands for any rank. */
static void start_receive(struct endpoint *endpoint, int slot, int from, int tag, void *bytes, int length) {
    if (from < 0) from = MPI_ANY_SOURCE;
    MPI_Irecv(bytes, length, MPI_BYTE, from, tag, endpoint->comm, request(endpoint, slot));
}

/* Lists those of the first `slots` slots whose requests have ended, and returns their number. */
static int test_some(struct endpoint *endpoint, int slots, int *ended) {
    int count;
    MPI_Testsome(slots, endpoint->requests, &count, ended, endpoint->statuses);
    return count == MPI_UNDEFINED ? 0 : count;
}

struct couplet_mpi_table {
    int version;
    int (*state)(void);
    void (*start)(void);
    void (*end)(void);
    void (*abort)(int);
    int (*world)(void);
    void (*find_place)(int, struct place *);
    int (*communicator)(int, int);
    void (*at_finalize)(void (*)(void *), void *);
    struct endpoint *(*open)(int);
    int (*is_open)(struct endpoint *);
    void (*start_send)(struct endpoint *, int, int, int, const void *, int);
    void (*start_receive)(struct endpoint *, int, int, int, void *, int);
    int (*test_some)(struct endpoint *, int, int *);
};

const void *couplet_mpi_table(void) {
    static const struct couplet_mpi_table table = {
        VERSION, state, start, end, abort_job, world, find_place, communicator,
        at_finalize, open_endpoint, is_open, start_send, start_receive, test_some,
    };
    return &table;
}
