/* callbacks CASE: two ranks call MPI from the functions that MPI calls back. It is optimised, so
 * that some of them end in a jump to MPI. */
#include <mpi.h>
#include <setjmp.h>
#include <stdlib.h>

#include "tests/waits/timing.h"

#define WORLD MPI_COMM_WORLD

enum { MANY = 100 };

static int rank, value;
static MPI_File file;
static jmp_buf way_out;

static void on_delete(MPI_Comm comm, MPI_Comm_delete_attr_function *function, void *state)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, NULL);
    MPI_Comm_set_attr(comm, key, state);
}

static int flush(MPI_Comm comm, int key, void *attribute, void *state)
{
    (void)comm, (void)key, (void)attribute, (void)state;
    if (rank == 1)
        MPI_Recv(&value, 1, MPI_INT, 0, 5, WORLD, MPI_STATUS_IGNORE);
    MPI_File_write_at_all(file, (MPI_Offset)4 * rank, &value, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    return MPI_File_close(&file);
}

static void flush_in_finalize(void)
{
    MPI_File_open(WORLD, "out.bin", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    on_delete(MPI_COMM_SELF, flush, NULL);
    if (rank == 0)
        MPI_Send(&value, 1, MPI_INT, 1, 5, WORLD);
    else
        sleep_ms(50);
}

/* Uses the communicator that is being freed, and frees another. */
static int free_next(MPI_Comm comm, int key, void *next, void *state)
{
    (void)key, (void)state;
    MPI_Barrier(comm);
    return next ? MPI_Comm_free(next) : MPI_SUCCESS;
}

static void free_in_a_chain(int length)
{
    static MPI_Comm comms[8];
    for (int i = 0; i < length; i++) {
        MPI_Comm_dup(WORLD, &comms[i]);
        on_delete(comms[i], free_next, i + 1 < length ? &comms[i + 1] : NULL);
    }
    MPI_Comm_free(&comms[0]);
}

static void fail(void)
{
    MPI_Send(&value, 1, MPI_INT, 99, 0, WORLD);
}

static void meet_on_error(MPI_Comm *comm, int *code, ...)
{
    (void)code;
    MPI_Barrier(*comm);
    value++;
}

/* Fails once more, and then leaves both calls. */
static void jump_on_error(MPI_Comm *comm, int *code, ...)
{
    (void)comm, (void)code;
    if (value++ == 0)
        fail();
    longjmp(way_out, 1);
}

static void handle_error(MPI_Comm_errhandler_function *function)
{
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(function, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (!setjmp(way_out))
        fail();
}

static void add(void *in, void *in_out, int *count, MPI_Datatype *type)
{
    (void)type;
    MPI_Send(in, *count, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    *(int *)in_out += *(int *)in;
    puts("added");
}

static void reduce(void)
{
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(&rank, &value, 1, MPI_INT, op, WORLD);
}

static int post_exchanges(MPI_Request *requests, int count, int tag)
{
    for (int i = 0; i < count; i += 2) {
        MPI_Irecv(NULL, 0, MPI_INT, !rank, tag, WORLD, &requests[i]);
        MPI_Isend(NULL, 0, MPI_INT, !rank, tag, WORLD, &requests[i + 1]);
    }
    return count;
}

static int query(void *state, MPI_Status *status)
{
    (void)state;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_BYTE, 0);
}

/* It waits for more requests than the call around it. */
static int exchange_on_free(void *state)
{
    MPI_Request requests[2 * MANY];
    (void)state;
    return MPI_Waitall(post_exchanges(requests, 2 * MANY, 1), requests, MPI_STATUSES_IGNORE);
}

static int cancel(void *state, int is_complete)
{
    (void)state, (void)is_complete;
    return MPI_SUCCESS;
}

static void wait_for_own_request(void)
{
    MPI_Request requests[MANY + 1];
    MPI_Grequest_start(query, exchange_on_free, cancel, NULL, &requests[0]);
    MPI_Grequest_complete(requests[0]);
    MPI_Waitall(1 + post_exchanges(requests + 1, MANY, 0), requests, MPI_STATUSES_IGNORE);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (IS(argv[1], "chain"))
        free_in_a_chain(atoi(argv[2]));
    else if (IS(argv[1], "error") || IS(argv[1], "jump"))
        handle_error(IS(argv[1], "jump") ? jump_on_error : meet_on_error);
    else if (IS(argv[1], "operation"))
        reduce();
    else if (IS(argv[1], "request"))
        wait_for_own_request();
    MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);
    if (IS(argv[1], "finalize"))
        flush_in_finalize();
    return MPI_Finalize();
}
