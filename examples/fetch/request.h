/* One HTTP request, as a task of the loop. */
#ifndef FETCH_REQUEST_H
#define FETCH_REQUEST_H

#include <netinet/in.h>
#include <plait/loop.h>

/* Only the loop's thread uses this while requests are in flight. */
typedef struct client {
    struct sockaddr_in address;
    plait_bytes *bodies; /* of pages 1, 2 and so on; each is malloc'd */
    size_t in_flight;
    size_t most_in_flight;
    const plait_error *error; /* the first */
} client;

/* Blocks while the loop is full. */
int request_add(plait_loop *loop, client *owner, size_t page);

#endif
