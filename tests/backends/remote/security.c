/* Passwords, ACLs and TLS. */
#include "suite.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#define PASSWORD "s3cr3t/@%"
#define ESCAPED "s3cr3t%2F%40%25"

static atomic_bool leaked;

static void watch_log(plait_log_level level, const char *message, void *context)
{
    (void)level, (void)context;
    if (strstr(message, "s3cr3t") != NULL)
        leaked = true;
}

static void init(void)
{
    server_setup();
    set_variable("PLAIT_REMOTE_WAIT", "0");
    plait_log_set_sink(watch_log, NULL);
}

TestSuite(security, .init = init, .timeout = 120);

static void assert_refused(int code, const char *words)
{
    PLAIT_SCOPE("log=debug");
    assert_code(squares_run(squares_new(3, (orders){0})), code);
    assert_message(words);
    watch_log(PLAIT_LOG_ERROR, plait_last_error()->message, NULL);
    cr_assert_not(leaked, "%s", plait_last_error()->message);
}

Test(security, a_password_comes_from_the_url_a_setting_or_a_file_and_is_never_shown)
{
    server_start("requirepass " PASSWORD);
    assert_refused(PLAIT_ECONFIG, "needs a password");
    set_variable("PLAIT_REMOTE_PASSWORD_FILE", "%s", scratch_path("password"));
    assert_refused(PLAIT_ECONFIG, "remote.password_file");
    write_file("password", "\n");
    assert_refused(PLAIT_ECONFIG, "empty");
    write_file("password", PASSWORD " \n");
    assert_refused(PLAIT_ECONFIG, "ends with a space");
    write_file("password", "\"" PASSWORD "\"\n");
    assert_refused(PLAIT_ECONFIG, "in quotes");
    write_file("password", "REDIS_PASSWORD=" PASSWORD);
    assert_refused(PLAIT_ECONFIG, "the password alone");
    write_file("password", "\xef\xbb\xbf" PASSWORD "\r\nanother line\n");
    worker_start(NULL);
    assert_map_works(10);

    set_variable("PLAIT_REMOTE_PASSWORD", "s3cr3t-but-wrong");
    assert_refused(PLAIT_ECONFIG, "refused the user or the password");
    set_variable("PLAIT_REMOTE_URL", "unix://:%s@%s", ESCAPED, scratch_path("socket"));
    assert_map_works(10);
    set_variable("PLAIT_REMOTE_URL", "unix://:%s@%s", ESCAPED, scratch_path("missing"));
    assert_refused(PLAIT_EBACKEND, "cannot connect");
    set_variable("PLAIT_REMOTE_URL", "unix://:%s@%s", PASSWORD, scratch_path("socket"));
    assert_refused(PLAIT_ECONFIG, "remote.url (from PLAIT_REMOTE_URL) is not valid");
}

Test(security, the_callers_password_is_not_sent_to_workers)
{
    start_cluster(1);
    set_variable("PLAIT_REMOTE_PASSWORD", "s3cr3t");
    set_variable("PLAIT_REMOTE_URL", "unix://default:s3cr3t@%s", scratch_path("socket"));
    squares_map *held = squares_start(squares_new(1, (orders){.to = 1, .waits = 1}));
    cr_assert(test_await(&board->waiting, 1));
    const redisReply *chunk =
        server_command("XRANGE %s - +", server_key("plait:1:queue:????????????????"))
            ->element[0]
            ->element[1]
            ->element[1];
    cr_assert_not_null(memmem(chunk->str, chunk->len, "work", 4));
    cr_assert_null(memmem(chunk->str, chunk->len, "s3cr3t", 6));
    test_signal(&board->go);
    squares_join(held);
}

/* The rule that the manual gives, from its words "~plait:*" to the end of its block. */
static const char *rule_from_manual(void)
{
    static char text[1 << 16];
    char path[4096];
    snprintf(path, sizeof path, "%s/docs/cluster.md", test_srcdir);
    FILE *manual = fopen(path, "re");
    CHECK(manual != NULL && fread(text, 1, sizeof text - 1, manual) > 0 && fclose(manual) == 0);
    char *rule = strstr(text, "~plait:*");
    CHECK(rule != NULL);
    rule[strcspn(rule, "`")] = '\0';
    for (char *at = rule; (at = strpbrk(at, "\\\n")) != NULL;)
        *at = ' ';
    return rule;
}

Test(security, the_manuals_acl_is_enough_and_less_is_explained)
{
    char configuration[2048];
    snprintf(configuration, sizeof configuration,
             "user plait on >%s %s\nuser guest on >%s ~other:* +@all", PASSWORD, rule_from_manual(),
             PASSWORD);
    server_start(configuration);
    set_variable("PLAIT_REMOTE_PASSWORD", "%s", PASSWORD);
    set_variable("PLAIT_REMOTE_URL", "unix://plait@%s?db=3", scratch_path("socket"));
    const pid_t worker = worker_start(NULL);

    static orders large[1000] = {{.to = 2, .waits = 1}};
    squares_map *held = squares_new(2, (orders){0});
    held->job.arg = large;
    held->job.arg_size = sizeof large;
    assert_ok(plait_cancel_new(&held->job.cancel));
    squares_start(held);
    cr_assert(test_await(&board->waiting, 1));
    squares_map *queued = squares_start(squares_new(1, (orders){0}));
    AWAIT(server_calls("xclaim") > 0);
    plait_cancel_trigger(held->job.cancel);
    cr_assert_eq(squares_join(held), PLAIT_ECANCELLED, "%s", held->error->message);
    plait_cancel_free(held->job.cancel);
    squares_join(queued);
    assert_squares(queued);
    cr_assert_eq(child_end(worker, SIGTERM), 0);

    plait_lock *lock;
    assert_ok(plait_lock_open(&lock, "name", PLAIT_REACH_CLUSTER));
    assert_ok(plait_lock_acquire(lock, 0));
    const pid_t waiter = child_fork();
    if (waiter == 0)
        _exit(plait_lock_acquire(lock, 60) != PLAIT_OK || plait_lock_release(lock) != PLAIT_OK);
    AWAIT(server_calls("blpop") > 0);
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(child_end(waiter, 0), 0);
    plait_lock_close(lock);
    cr_assert_eq(server_command("ACL LOG")->elements, 0);
    cr_assert_eq(server_key_count("*"), 0, "database 0 was used");

    set_variable("PLAIT_REMOTE_URL", "unix://%s", scratch_path("socket"));
    set_variable("PLAIT_REMOTE_USER", "guest");
    assert_refused(PLAIT_ECONFIG, "its ACL bars this user");
    set_variable("PLAIT_REMOTE_URL", "unix://%s?db=99", scratch_path("socket"));
    assert_refused(PLAIT_ECONFIG, "refused the database");
}

/* Self-signed, in NAME.pem and NAME.key. */
static void make_certificate(const char *name, const char *subject)
{
    char pem[64];
    char key[64];
    char names[64];
    snprintf(pem, sizeof pem, "%s.pem", name);
    snprintf(key, sizeof key, "%s.key", name);
    snprintf(names, sizeof names, "subjectAltName=%s", subject);
    if (!program_succeeds((const char *[]){"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                           "ec_paramgen_curve:prime256v1", "-nodes", "-subj",
                                           "/CN=test", "-addext", names, "-out", scratch_path(pem),
                                           "-keyout", scratch_path(key), NULL}))
        cr_skip_test("the openssl command cannot make a certificate");
}

static unsigned start_tls_server(const char *subject, const char *clients)
{
    make_certificate("server", subject);
    make_certificate("client", "DNS:client");
    const unsigned port = free_port();
    char configuration[1024];
    snprintf(configuration, sizeof configuration,
             "tls-port %u\ntls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n"
             "tls-auth-clients %s",
             port, scratch_path("server.pem"), scratch_path("server.key"),
             scratch_path("client.pem"), clients);
    server_start(configuration);
    server_command("PING");
    return port;
}

Test(security, tls_verifies_the_certificate_and_the_host_name)
{
    const unsigned port = start_tls_server("DNS:localhost", "no");
    set_variable("PLAIT_REMOTE_URL", "rediss://localhost:%u", port);
    assert_refused(PLAIT_ECONFIG, "certificate was refused");
    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("missing"));
    assert_refused(PLAIT_ECONFIG, "cannot load remote.ca_file");
    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("client.pem"));
    assert_refused(PLAIT_ECONFIG, "certificate was refused");

    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("server.pem"));
    worker_start(NULL);
    assert_map_works(100);
    server_command("CLIENT KILL TYPE normal");
    const plait_bytes in = {memset(test_shared(5 << 20), 'x', 5 << 20), 5 << 20};
    plait_bytes out = {0};
    assert_ok(plait_map(&(plait_job){.fn = twice, .count = 1, .in_bytes = &in, .out_bytes = &out}));
    cr_assert(out.size == 2 * in.size && memcmp((const char *)out.data + 9, in.data, in.size) == 0);
    plait_bytes_free(&out, 1);

    set_variable("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    assert_refused(PLAIT_ECONFIG, "mismatch");
    set_variable("PLAIT_REMOTE_URL", "redis://127.0.0.1:%u", port);
    assert_refused(PLAIT_EBACKEND, "use rediss://");
}

Test(security, tls_matches_an_address_and_shows_a_client_certificate)
{
    const unsigned port = start_tls_server("IP:127.0.0.1", "yes");
    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("server.pem"));
    set_variable("PLAIT_REMOTE_URL", "rediss://localhost:%u", port);
    assert_refused(PLAIT_ECONFIG, "mismatch");
    set_variable("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    assert_refused(PLAIT_EBACKEND, "remote.cert_file");
    set_variable("PLAIT_REMOTE_CERT_FILE", "%s", scratch_path("client.pem"));
    assert_refused(PLAIT_ECONFIG, "remote.key_file");
    CHECK(program_succeeds((const char *[]){"openssl", "genpkey", "-algorithm", "ed25519", "-out",
                                            scratch_path("other.key"), NULL}));
    set_variable("PLAIT_REMOTE_KEY_FILE", "%s", scratch_path("other.key"));
    assert_refused(PLAIT_ECONFIG, "remote.key_file must be the certificate's");
    set_variable("PLAIT_REMOTE_KEY_FILE", "%s", scratch_path("client.key"));
    worker_start(NULL);
    assert_map_works(100);
}

Test(security, a_renewed_client_certificate_is_taken_up)
{
    const unsigned port = start_tls_server("IP:127.0.0.1", "yes");
    set_variable("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("server.pem"));
    set_variable("PLAIT_REMOTE_CERT_FILE", "%s", scratch_path("client.pem"));
    set_variable("PLAIT_REMOTE_KEY_FILE", "%s", scratch_path("client.key"));
    worker_start(NULL);
    assert_map_works(10);

    make_certificate("renewed", "DNS:client");
    CHECK(link(scratch_path("renewed.pem"), scratch_path("authority.pem")) == 0);
    CHECK(rename(scratch_path("renewed.pem"), scratch_path("client.pem")) == 0);
    server_command("CONFIG SET tls-ca-cert-file %s", scratch_path("authority.pem"));
    cr_assert_gt(server_command("CLIENT KILL TYPE normal")->integer, 0);
    {
        /* The key does not match yet, which must end nobody's wait. */
        PLAIT_SCOPE("remote.reconnect=300ms");
        assert_refused(PLAIT_EBACKEND, "did not come back");
    }
    CHECK(rename(scratch_path("renewed.key"), scratch_path("client.key")) == 0);
    PLAIT_SCOPE("remote.wait=60s");
    assert_map_works(10);
}

static atomic_int forker;
static atomic_bool forked;

static void *fork_once(void *unused)
{
    forker = gettid();
    const pid_t child = child_fork();
    if (child == 0)
        _exit(0);
    forked = true;
    child_end(child, 0);
    return unused;
}

/* The child would find OpenSSL's locks held for ever. A pipe keeps a thread in there. */
Test(security, a_fork_waits_for_a_thread_that_is_in_openssl)
{
    CHECK(mkfifo(scratch_path("authorities"), S_IRWXU) == 0);
    set_variable("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", free_port());
    set_variable("PLAIT_REMOTE_CA_FILE", "%s", scratch_path("authorities"));
    squares_map *stuck = squares_start(squares_new(1, (orders){0}));
    const int authorities = open(scratch_path("authorities"), O_WRONLY | O_CLOEXEC);
    pthread_t thread;
    CHECK(authorities >= 0 && pthread_create(&thread, NULL, fork_once, NULL) == 0);
    AWAIT(forked || is_asleep(forker));
    cr_assert_not(forked);
    close(authorities);
    pthread_join(thread, NULL);
    cr_assert_eq(squares_join(stuck), PLAIT_ECONFIG);
}
