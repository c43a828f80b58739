// MPI, for fields of one level on one grid. Messages go straight from array to array. The variants:
//
//   blocking       MPI_Send and MPI_Recv, or MPI_Bcast
//   non-blocking   posts each receive ahead, and fills a second array while the first is on its way
//   yielding       the same, giving up the core while it waits

#include "task.h"

#include <mpi.h>
#include <sched.h>
#include <string.h>

enum { MAX_PARTNERS = 16 };

// The tasks of the other side whose bands overlap this one's, and where.
static struct {
    int rank, offset, count;
} partners[MAX_PARTNERS];
struct buffer {
    double *values;
    MPI_Request requests[MAX_PARTNERS];
};
static struct field {
    struct buffer outgoing[2], incoming;
    int current;
} fields[MAX_FIELDS];
static int partner_count, field_count, cells;
static bool blocking, yielding, broadcasts;

static bool is_complete(struct buffer *buffer) {
    int complete;
    MPI_Testall(partner_count, buffer->requests, &complete, MPI_STATUSES_IGNORE);
    return complete;
}

static void complete(struct buffer *buffer) {
    if (yielding)
        while (!is_complete(buffer)) sched_yield();
    else
        MPI_Waitall(partner_count, buffer->requests, MPI_STATUSES_IGNORE);
}

static void receive(int field) {
    struct buffer *incoming = &fields[field].incoming;
    for (int p = 0; p < partner_count; p++) {
        double *part = incoming->values + partners[p].offset;
        int count = partners[p].count, rank = partners[p].rank;
        if (blocking)
            MPI_Recv(part, count, MPI_DOUBLE, rank, field, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Irecv(part, count, MPI_DOUBLE, rank, field, MPI_COMM_WORLD, &incoming->requests[p]);
    }
}

static void find_partners(const struct task *task) {
    int other = !task->side, nx = task->components[A].nx;
    int first_rank = other == A ? 0 : task->components[A].tasks;
    struct band own = band_of(task, task->side, task->rank);
    for (int rank = 0; rank < task->components[other].tasks; rank++) {
        struct band theirs = band_of(task, other, rank);
        int from = own.first > theirs.first ? own.first : theirs.first;
        int own_end = own.first + own.rows, their_end = theirs.first + theirs.rows;
        int to = own_end < their_end ? own_end : their_end;
        if (from >= to) continue;
        if (partner_count == MAX_PARTNERS) die("a task has more than %d partners", MAX_PARTNERS);
        partners[partner_count].rank = first_rank + rank;
        partners[partner_count].offset = (from - own.first) * nx;
        partners[partner_count++].count = (to - from) * nx;
    }
}

static void prepare(struct buffer *buffer) {
    buffer->values = allocate(cells);
    memset(buffer->values, 0, cells * sizeof(double));
    for (int p = 0; p < MAX_PARTNERS; p++) buffer->requests[p] = MPI_REQUEST_NULL;
}

void link_begin(void) { MPI_Init(NULL, NULL); }

void link_open(struct task *task) {
    MPI_Comm_rank(MPI_COMM_WORLD, &task->rank);
    task->side = task->rank < task->components[A].tasks ? A : B;
    if (task->side == B) task->rank -= task->components[A].tasks;
    blocking = !strcmp(task->variant, "blocking");
    yielding = !strcmp(task->variant, "yielding");
    broadcasts = blocking && task->pattern == BROADCAST;
    cells = cells_of(task);
    find_partners(task);
    field_count = task->fields;
    for (int f = 0; f < field_count; f++) {
        prepare(&fields[f].outgoing[0]), prepare(&fields[f].outgoing[1]), prepare(&fields[f].incoming);
        if (!blocking && sends(task, !task->side)) receive(f);
    }
}

double *link_slot(int field, long step) {
    struct field *f = &fields[field];
    // One array is kinder to the cache, so the other is taken only while this one is in use.
    if (!blocking && !is_complete(&f->outgoing[f->current])) complete(&f->outgoing[f->current ^= 1]);
    return f->outgoing[f->current].values;
}

void link_commit(int field, long step) {
    struct buffer *buffer = &fields[field].outgoing[fields[field].current];
    if (broadcasts) {
        MPI_Bcast(buffer->values, cells, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        return;
    }
    for (int p = 0; p < partner_count; p++) {
        double *part = buffer->values + partners[p].offset;
        int count = partners[p].count, rank = partners[p].rank;
        if (blocking)
            MPI_Send(part, count, MPI_DOUBLE, rank, field, MPI_COMM_WORLD);
        else
            MPI_Isend(part, count, MPI_DOUBLE, rank, field, MPI_COMM_WORLD, &buffer->requests[p]);
    }
}

const double *link_view(int field, long step) {
    struct buffer *incoming = &fields[field].incoming;
    if (broadcasts)
        MPI_Bcast(incoming->values, cells, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    else if (blocking)
        receive(field);
    else
        complete(incoming);
    return incoming->values;
}

void link_release(int field) {
    if (!blocking) receive(field);
}

void link_drain(void) {
    for (int f = 0; f < field_count; f++)
        complete(&fields[f].outgoing[0]), complete(&fields[f].outgoing[1]);
}

void link_close(void) {
    for (int f = 0; f < field_count; f++) {
        struct buffer *incoming = &fields[f].incoming;
        for (int p = 0; p < partner_count; p++)
            if (incoming->requests[p] != MPI_REQUEST_NULL) MPI_Cancel(&incoming->requests[p]);
        complete(incoming);
    }
    MPI_Finalize();
}
