// Round trips between two MPI ranks that fill and read shared memory in place. There is one buffer each
// way, which only a round trip makes safe. The variants:
//
//   message   an MPI-3 shared window, and an empty message to say that a field is there
//   flag      such a window, and a flag in it
//   bare      no MPI: huge pages and a flag, which is the least that any exchange can cost

#include "task.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

// What one rank writes.
struct half {
    _Alignas(128) _Atomic long sent;
    _Alignas(128) double values[];
};

static struct half *own, *other;
static MPI_Win window;
static bool bare, by_message;
static int partner, fields;
static size_t cells;

static struct half *half_at(char *start) {
    return (struct half *)(start + -(uintptr_t)start % _Alignof(struct half));
}

void link_begin(void) { MPI_Init(NULL, NULL); }

void link_open(struct task *task) {
    if (task->pattern != ROUND_TRIP) die("a window serves round trips only");
    MPI_Comm_rank(MPI_COMM_WORLD, &task->side);
    bare = !strcmp(task->variant, "bare"), by_message = !strcmp(task->variant, "message");
    partner = !task->side, fields = task->fields, cells = cells_of(task);
    size_t bytes = 2 * sizeof(struct half) + fields * cells * sizeof(double);
    char *starts[2];
    if (bare) {
        starts[A] = allocate_shared(bytes), starts[B] = allocate_shared(bytes);
    } else {
        MPI_Aint size;
        int unit;
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &starts[task->side], &window);
        MPI_Win_shared_query(window, partner, &size, &unit, &starts[partner]);
        MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    }
    own = half_at(starts[task->side]), other = half_at(starts[partner]);
    atomic_store(&own->sent, 0);
    MPI_Barrier(MPI_COMM_WORLD);
}

double *link_slot(int field, long step) { return own->values + field * cells; }

void link_commit(int field, long step) {
    if (!bare) MPI_Win_sync(window);
    if (by_message)
        MPI_Send(NULL, 0, MPI_BYTE, partner, field, MPI_COMM_WORLD);
    else
        atomic_store_explicit(&own->sent, step * fields + field + 1, memory_order_release);
}

const double *link_view(int field, long step) {
    if (by_message)
        MPI_Recv(NULL, 0, MPI_BYTE, partner, field, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        await(&other->sent, step * fields + field + 1);
    if (!bare) MPI_Win_sync(window);
    return other->values + field * cells;
}

void link_release(int field) {}

void link_drain(void) {}

void link_close(void) {
    if (!bare) MPI_Win_unlock_all(window), MPI_Win_free(&window);
    MPI_Finalize();
}
