/* Bare Redis Streams through hiredis, with two workers in a consumer group and every command
 * pipelined.
 * streams.bench trip           microseconds for one small item
 * streams.bench large WINDOW   MiB a second, with so many items in flight */
#include "server.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of the only entry of a read: its id, and its value. */
static const redisReply *entry_of(const redisReply *read)
{
    return read->element[0]->element[1]->element[0];
}

static const redisReply *value_of(const redisReply *read)
{
    return entry_of(read)->element[1]->element[1];
}

static _Noreturn void echo_for_ever(void)
{
    redisContext *server = connect_to_server();
    for (size_t owed = 0;; owed = 3) {
        redisAppendCommand(server, "XREADGROUP GROUP g %d COUNT 1 BLOCK 0 STREAMS bare:in >",
                           (int)getpid());
        skip_replies(server, owed);
        redisReply *read = next_reply(server);
        const char *id = entry_of(read)->element[0]->str;
        redisAppendCommand(server, "XADD bare:out * m %b", value_of(read)->str,
                           value_of(read)->len);
        redisAppendCommand(server, "XACK bare:in g %s", id);
        redisAppendCommand(server, "XDEL bare:in %s", id);
        freeReplyObject(read);
    }
}

/* Each item begins with its number. */
static double time_echoes(redisContext *server, const char *in, char *out, size_t count,
                          size_t size, size_t window)
{
    static char cursor[64] = "0";
    const double start = bench_now();
    for (size_t sent = 0, done = 0; done < count; done++) {
        size_t owed = 1;
        for (; sent < count && sent < done + window; sent++, owed++)
            redisAppendCommand(server, "XADD bare:in * m %b", in + sent * size, size);
        redisAppendCommand(server, "XDEL bare:out %s", cursor);
        redisAppendCommand(server, "XREAD COUNT 1 BLOCK 0 STREAMS bare:out %s", cursor);
        skip_replies(server, owed);
        redisReply *read = next_reply(server);
        size_t number;
        memcpy(&number, value_of(read)->str, sizeof number);
        BENCH_CHECK(number < count && value_of(read)->len == size, "a result is wrong");
        memcpy(out + number * size, value_of(read)->str, size);
        snprintf(cursor, sizeof cursor, "%s", entry_of(read)->element[0]->str);
        freeReplyObject(read);
    }
    const double seconds = bench_now() - start;
    BENCH_CHECK(memcmp(in, out, count * size) == 0, "the results are wrong");
    return seconds;
}

static double time_trip(redisContext *server)
{
    double times[TRIPS];
    for (size_t i = 0; i < TRIPS; i++) {
        const size_t in = 0;
        size_t out = 1;
        times[i] = time_echoes(server, (const char *)&in, (char *)&out, 1, sizeof in, 1);
    }
    return bench_median(times, TRIPS);
}

static double time_large(redisContext *server, size_t window)
{
    char *in = large_items();
    char *out = bench_alloc(LARGE_ITEMS, LARGE_SIZE);
    const double seconds = time_echoes(server, in, out, LARGE_ITEMS, LARGE_SIZE, window);
    free(in);
    free(out);
    return seconds;
}

int main(int argc, char **argv)
{
    redisContext *server = connect_to_server();
    redisAppendCommand(server, "DEL bare:in bare:out");
    redisAppendCommand(server, "XGROUP CREATE bare:in g 0 MKSTREAM");
    skip_replies(server, 2);
    pid_t workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++) {
        workers[i] = fork();
        BENCH_CHECK(workers[i] >= 0, "fork: %s", strerror(errno));
        if (workers[i] == 0)
            echo_for_ever();
    }
    const double trip = time_trip(server);
    bench_report(argc > 2 ? LARGE_ITEMS / time_large(server, bench_number(argv[2])) : trip * 1e6);
    for (size_t i = 0; i < WORKERS; i++) {
        kill(workers[i], SIGKILL);
        waitpid(workers[i], NULL, 0);
    }
    redisFree(server);
    return 0;
}
