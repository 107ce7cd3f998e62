/* The mpi backend: rank 0 deals chunks out, and every other rank serves. */
#ifndef PLAIT_MPI_MODULE_H
#define PLAIT_MPI_MODULE_H

#include <plait/plugin.h>

#include <mpi.h>
#include <stdbool.h>

#define HOW_TO_LAUNCH "start the program with \"mpirun -n N\" or srun, with N of 2 or more"

/* world.c: this process's place among the ranks. Each file below uses only those before it. */

extern const plait_host *mpi_host;

/* All but the failure is fixed once plait_is_worker has returned. */
extern struct mpi_world {
    MPI_Comm comm; /* our own copy of MPI_COMM_WORLD */
    int rank;
    int size;
    int thread_level;
    double timeout;
    int failure; /* why MPI cannot be used */
    char failure_text[MPI_MAX_ERROR_STRING + 256];
} mpi_world;

/* Makes this the process that uses MPI. False in a forked child of that process. */
bool mpi_world_adopt(void);
/* Takes the lock that guards every MPI call and all of the module's state. It fails, without the
 * lock, if MPI cannot be used. */
int mpi_world_lock(void);
/* Takes it even if MPI has failed. False in a forked child, or if this thread has it. */
bool mpi_world_enter(void);
void mpi_world_unlock(void);
/* With the lock: whether the program's MPI allows calls from this thread, and that as an error. */
bool mpi_world_may_call(void);
int mpi_world_check_thread(void);
/* With the lock: passes on MPI's success, or gives up on MPI for good. */
int mpi_world_check(int result, const char *call);
int mpi_world_break(int code, const char *format, ...) PLAIT_PRINTF(2, 3);

/* wire.c: messages of any size. All but the last two functions need the lock. */

typedef enum mpi_kind {
    /* To a worker. */
    MESSAGE_ARG,    /* `value` names the bytes, which the rank keeps */
    MESSAGE_FORGET, /* `value` names an ARG */
    MESSAGE_JOB,    /* `value` names an ARG, or is 0 if the first `split` bytes are the arg */
    MESSAGE_CHUNK,  /* has exactly one REPLY or FAULT */
    MESSAGE_NOTE,   /* `value` is the note; it overtakes other messages */
    MESSAGE_CLOSE,
    MESSAGE_STOP, /* the last message; BYE answers it */
    /* To rank 0. */
    MESSAGE_READY,
    MESSAGE_AWAY, /* the rank will run no more items; the text says why */
    MESSAGE_REPLY,
    MESSAGE_FAULT, /* `value` is an error code, with a text */
    MESSAGE_BYE
} mpi_kind;

typedef struct mpi_header {
    uint32_t version;
    uint32_t kind;
    uint64_t job;
    uint64_t value;
    uint64_t split; /* the size of the sender's first part */
    uint64_t size;  /* of both parts */
} mpi_header;

typedef struct mpi_message {
    mpi_header header;
    int rank;   /* the sender, or -1 if nothing has arrived */
    char *data; /* to be freed; aligned to 64; NULL if empty, or if there was no memory for it */
} mpi_message;

/* Starts sending `first` and then `second`. Large parts are borrowed while they count in
 * `*borrowed`. Only a large message can fail for want of memory. */
int mpi_wire_post(int rank, mpi_header header, plait_bytes first, plait_bytes second,
                  size_t *borrowed);
/* Sends a message of no bytes, or of a line of text. */
int mpi_wire_tell(int rank, mpi_header header, const char *text);
/* Moves the posted messages along. Sets `*active` to the time if a segment has left. */
int mpi_wire_push(double *active);
bool mpi_wire_sending(void);
/* Receives one message, if any has begun to arrive. */
int mpi_wire_take(mpi_message *message, bool notes_only);

/* How long to sleep before the next look, when nothing has happened since `active`. */
double mpi_wire_nap(double active, bool sending);
void mpi_wire_sleep(double seconds);

/* args.c: rank 0's record of the large args that the ranks keep. All need the lock. */

typedef struct mpi_arg mpi_arg;

/* Returns NULL if the arg is to travel with its job instead. */
mpi_arg *mpi_arg_use(plait_bytes bytes, size_t capacity);
/* Sends the arg unless the rank has it. */
int mpi_arg_send(mpi_arg *arg, int rank, uint64_t *name);
/* `doubtful` if a rank could not run the job. */
void mpi_arg_done(mpi_arg *arg, bool doubtful);

/* ranks.c: rank 0's record of the others. All need the lock. */

int mpi_ranks_start(void);
/* Takes the next REPLY or FAULT that has arrived, and notes all else. */
int mpi_ranks_take(mpi_message *message);
/* Sets `*waited` to a rank that has yet to serve, or 0. Fails if one never will. */
int mpi_ranks_check(int *waited);
/* Lends the `count` ranks that have the fewest jobs. */
void mpi_ranks_lend(int *chosen, unsigned count);
void mpi_ranks_return(const int *chosen, unsigned count);
/* Ends every rank's service. False if one did not answer in time. */
bool mpi_ranks_stop(void);

/* serve.c: the other ranks. The last two need the lock. */

int mpi_serve(void);
/* The error for a job that starts on this rank. */
int mpi_serve_refuse(void);
/* Answers rank 0 until it stops, unless it has. False if MPI failed. */
bool mpi_serve_leave(void);

/* deal.c: jobs on rank 0. */

int mpi_deal_open(plait_session *session);
int mpi_deal_send(plait_session *session, const plait_chunk *chunk);
int mpi_deal_wait(plait_session *session);
void mpi_deal_close(plait_session *session);
void mpi_deal_notify(plait_session *session, uint64_t note);
/* With the lock: cancels the jobs that are still open at the end. */
void mpi_deal_cancel_all(void);

/* join.c: the start and the end. */

int mpi_is_worker(void);

#endif
