/* What workers need of the object store. */
#ifndef PL_STORE_WORKER_H
#define PL_STORE_WORKER_H

/* A worker process ends normally, without running exit handlers: destroys the objects it made. */
void pl_store_end_process(void);

#endif
