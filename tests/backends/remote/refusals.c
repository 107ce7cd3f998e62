/* What is wrong from the start gets an error of its own, in bounded time. */
#include "suite.h"

#include "backends/remote/wire.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>

SUITE(refusals);

static void assert_refused(int code, const char *words)
{
    assert_code(squares_run(squares_new(3, (orders){0})), code);
    assert_message(words);
}

Test(refusals, no_server_is_named)
{
    set_variable("PLAIT_REMOTE_URL", NULL);
    assert_refused(PLAIT_ECONFIG, "remote.url is not set");
    plait_lock *lock;
    assert_code(plait_lock_open(&lock, "name", PLAIT_REACH_CLUSTER), PLAIT_ECONFIG);
}

Test(refusals, no_server_is_there)
{
    assert_refused(PLAIT_EBACKEND, "cannot connect: No such file");
    assert_message(scratch_path("socket"));
}

Test(refusals, the_server_is_silent)
{
    start_cluster(0);
    server_signal(SIGSTOP);
    PLAIT_SCOPE("remote.timeout=100ms");
    assert_refused(PLAIT_EBACKEND, "silent for 0.1 s");
}

Test(refusals, no_worker_ever_appears)
{
    start_cluster(0);
    PLAIT_SCOPE("remote.wait=200ms");
    assert_refused(PLAIT_EBACKEND, "no worker for task \"work\"");
    assert_message("plait worker --");
}

Test(refusals, the_wait_for_a_worker_can_be_cancelled)
{
    set_variable("PLAIT_REMOTE_WAIT", "never");
    start_cluster(0);
    squares_map *alone = squares_new(3, (orders){0});
    assert_ok(plait_cancel_new(&alone->job.cancel));
    squares_start(alone);
    AWAIT(server_calls("eval") > 1);
    plait_cancel_trigger(alone->job.cancel);
    cr_assert_eq(squares_join(alone), PLAIT_ECANCELLED);
    plait_cancel_free(alone->job.cancel);
}

Test(refusals, the_only_workers_are_another_build)
{
    start_cluster(0);
    char ours[41];
    char theirs[41];
    worker_start(another_build("remote.test", ours, theirs));
    PLAIT_SCOPE("remote.wait=0");
    assert_refused(PLAIT_EBACKEND, "another build");
    assert_message(ours);
    assert_message(theirs);
    cr_assert_eq(board->runs[0], 0);
    PLAIT_SCOPE("any_build=true");
    assert_map_works(10);
}

static int unlisted(const plait_call *call)
{
    return (int)call->index;
}

Test(refusals, the_function_is_no_task_or_the_job_is_not_self_contained)
{
    start_cluster(1);
    const plait_job job = {.fn = unlisted, .count = 1};
    assert_code(plait_map(&job), PLAIT_EUNSUPPORTED);
    assert_message("PLAIT_TASK");
    assert_code(plait_map(&(plait_job){.fn = work, .count = 1, .arg = ""}), PLAIT_EUNSUPPORTED);
    assert_message("arg_size");

    static plait_task late = {unlisted, "unlisted", __FILE__, {0, 0}};
    plait_task_add(&late);
    PLAIT_SCOPE("remote.wait=0");
    assert_code(plait_map(&job), PLAIT_EBACKEND);
    assert_message("\"unlisted\" is not registered in the workers");
}

Test(refusals, a_worker_starts_a_job_instead_of_serving)
{
    set_variable("PLAIT_SERVE", "start");
    assert_refused(PLAIT_ESTATE, "plait_serve");
}

static int nest_remotely(const plait_call *call)
{
    PLAIT_SCOPE("backend=remote");
    squares_map *inner = squares_new(2, (orders){0});
    *(int *)call->out = call->index == 0 ? squares_run(inner) : squares_join(squares_start(inner));
    return 0;
}
PLAIT_TASK(nest_remotely);

Test(refusals, an_item_would_wait_for_its_own_worker)
{
    start_cluster(1);
    int codes[2] = {0};
    assert_ok(plait_map(
        &(plait_job){.fn = nest_remotely, .count = 2, .out = codes, .out_size = sizeof *codes}));
    cr_assert_eq(codes[0], PLAIT_EUNSUPPORTED);
    cr_assert_eq(codes[1], PLAIT_EUNSUPPORTED, "from a thread that the item started");
}

static int map_bytes(size_t size)
{
    const plait_bytes in = {test_shared(size), size};
    plait_bytes out = {0};
    const int code =
        plait_map(&(plait_job){.fn = twice, .count = 1, .in_bytes = &in, .out_bytes = &out});
    plait_bytes_free(&out, 1);
    return code;
}

Test(refusals, the_server_is_full)
{
    start_cluster(1);
    server_command("CONFIG SET maxmemory 1");
    assert_refused(PLAIT_ELIMIT, "it is full; raise its maxmemory");
    server_command("CONFIG SET maxmemory 0");
    assert_map_works(10);

    squares_map *held = squares_start(squares_new(1, (orders){.to = 1, .waits = 1}));
    cr_assert(test_await(&board->waiting, 1));
    server_command("CONFIG SET maxmemory 1");
    test_signal(&board->go);
    cr_assert_eq(squares_join(held), PLAIT_ELIMIT);
    cr_assert(strstr(held->error->message, "it is full"), "%s", held->error->message);
}

static int emit_too_much(const plait_call *call)
{
    void *zeros = calloc(1, REMOTE_MESSAGE_MAX);
    const int code = zeros != NULL ? plait_emit(call, zeros, REMOTE_MESSAGE_MAX) : 1;
    free(zeros);
    return code;
}
PLAIT_TASK(emit_too_much);

Test(refusals, a_message_is_past_our_limit_or_the_servers)
{
    start_cluster(1);
    assert_code(map_bytes(REMOTE_MESSAGE_MAX), PLAIT_ELIMIT);
    assert_message("256 MiB");
    assert_code(
        plait_map(&(plait_job){.fn = emit_too_much, .count = 1, .out_bytes = &(plait_bytes){0}}),
        PLAIT_ELIMIT);
    assert_message("has results of");

    server_command("CONFIG SET proto-max-bulk-len 1mb");
    for (size_t size = 600 << 10; size < 3 << 20; size *= 2) {
        assert_code(map_bytes(size), PLAIT_ELIMIT);
        assert_message("proto-max-bulk-len");
    }
    assert_ok(map_bytes(100 << 10));
}

Test(refusals, a_message_is_past_the_servers_query_buffer)
{
    server_start("client-query-buffer-limit 1mb");
    worker_start(NULL);
    for (size_t size = 900 << 10; size < 2 << 20; size *= 2) {
        assert_code(map_bytes(size), PLAIT_EBACKEND);
        assert_message(size < 1 << 20 ? "cannot store results" : "client-query-buffer-limit");
    }
}

Test(refusals, malformed_messages_harm_no_worker_and_fail_only_their_job)
{
    start_cluster(1);
    assert_map_works(1);
    const pid_t executor = board->pids[0];
    unsigned char chunk[REMOTE_HEADER_SIZE + 16] = {0};
    remote_wire_header(chunk, &(remote_message){.kind = REMOTE_CHUNK,
                                                .caller = 1,
                                                .ticket = 1,
                                                .expiry = 1000,
                                                .job.size = 8,
                                                .body.size = 8});
    char queue[256];
    snprintf(queue, sizeof queue, "%s", server_key("plait:1:queue:????????????????"));
    for (size_t size = 0; size <= sizeof chunk; size += 4) {
        server_command("XADD %s * m %b", queue, chunk, size);
        server_command("XADD plait:1:notes:%s * m %b", strrchr(queue, ':') + 1, chunk, size);
    }
    assert_map_works(1);
    cr_assert_eq(board->pids[0], executor);
    server_command("DEL plait:1:inbox:0000000000000001");

    chunk[3] = REMOTE_VERSION + 1;
    server_command("XADD %s * m %b", server_key("plait:1:inbox:*"), chunk, sizeof chunk);
    assert_refused(PLAIT_EBACKEND, "another version of Plait");
    assert_map_works(10);
}

static int listen_as_server(int backlog)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%.100s", scratch_path("socket"));
    unlink(address.sun_path);
    const int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
          listen(listener, backlog) == 0);
    return listener;
}

/* A server of our own, which says this to each connection. */
static pid_t start_mock(const char *answer)
{
    const int listener = listen_as_server(8);
    const pid_t pid = child_fork();
    while (pid == 0) {
        const int fd = accept(listener, NULL, NULL);
        char heard[4096];
        CHECK(read(fd, heard, sizeof heard) > 0 && write(fd, answer, strlen(answer)) >= 0);
        shutdown(fd, SHUT_WR);
    }
    close(listener);
    return pid;
}

Test(refusals, the_server_is_not_one_that_we_can_use)
{
    set_variable("PLAIT_REMOTE_PASSWORD", "hunter2");
    const char *const cases[][2] = {
        {"HTTP/1.1 400 Bad Request\r\n\r\n", "does not speak the Redis protocol"},
        {"-ERR unknown command `HELLO`, with args: `2`, `AUTH`, `hunter2`\r\n", "Redis 7 or later"},
        {"*2\r\n$7\r\nversion\r\n$5\r\n6.2.1\r\n", "version \"6.2.1\""},
        {"*4\r\n$7\r\nversion\r\n$1\r\n7\r\n$4\r\nmode\r\n$7\r\ncluster\r\n", "cluster mode"},
        {"-ERR max number of clients reached\r\n", "maxclients"},
        {"*4\r\n$7\r\nvers", "closed the connection"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const pid_t mock = start_mock(cases[i][0]);
        assert_refused(PLAIT_EBACKEND, cases[i][1]);
        cr_assert_null(strstr(plait_last_error()->message, "hunter2"));
        child_end(mock, SIGKILL);
    }
}

#define HELLO "*4\r\n$7\r\nversion\r\n$1\r\n7\r\n$4\r\nmode\r\n$10\r\nstandalone\r\n"

Test(refusals, a_server_that_is_busy_is_waited_for)
{
    set_variable("PLAIT_REMOTE_URL", "unix://%s?db=1", scratch_path("socket"));
    set_variable("PLAIT_REMOTE_RECONNECT", "100ms");
    const pid_t mock = start_mock(HELLO "-BUSY Redis is busy running a script.\r\n");
    assert_refused(PLAIT_EBACKEND, "within 0.1 s (remote.reconnect): it answered: BUSY");
    child_end(mock, SIGKILL);

    /* The first connection, which nobody accepts, fills the queue. */
    const int listener = listen_as_server(0);
    PLAIT_SCOPE("remote.timeout=50ms");
    assert_refused(PLAIT_EBACKEND, "remote.");
    assert_refused(PLAIT_EBACKEND, "within 0.1 s (remote.reconnect): too many connections");
    close(listener);
}

Test(refusals, the_server_fills_up_within_a_transaction)
{
    const pid_t mock =
        start_mock(HELLO "-EXECABORT Transaction discarded because of: OOM command\r\n");
    assert_refused(PLAIT_ELIMIT, "it is full");
    child_end(mock, SIGKILL);
}
