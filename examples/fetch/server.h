/* A small HTTP server on loopback. Page /N is the Collatz sequence from N, a number a line. */
#ifndef FETCH_SERVER_H
#define FETCH_SERVER_H

#include <netinet/in.h>
#include <plait.h>

#define LAST_PAGE 1000000UL

typedef struct server {
    struct sockaddr_in address;
    int listener;
    plait_runner *runner;
} server;

/* Whether or not this fails, server_stop must follow. */
int server_start(server *self);
int server_stop(server *self);

#endif
