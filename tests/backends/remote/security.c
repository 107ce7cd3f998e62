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
    rig_init();
    rig_set("PLAIT_REMOTE_WAIT", "0");
    plait_log_set_sink(watch_log, NULL);
}

TestSuite(security, .init = init, .timeout = 120);

static void assert_refused(int code, const char *words)
{
    PLAIT_SCOPE("log=debug");
    assert_code(trial_run(trial_new(3, (orders){0})), code);
    assert_message(words);
    watch_log(PLAIT_LOG_ERROR, plait_last_error()->message, NULL);
    cr_assert_not(leaked, "%s", plait_last_error()->message);
}

static void write_file(const char *name, const char *text)
{
    FILE *file = fopen(rig_path(name), "we");
    RIG_CHECK(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(security, a_password_comes_from_the_url_a_setting_or_a_file_and_is_never_shown)
{
    rig_server_start("requirepass " PASSWORD);
    assert_refused(PLAIT_ECONFIG, "needs a password");
    rig_set("PLAIT_REMOTE_PASSWORD_FILE", "%s", rig_path("password"));
    assert_refused(PLAIT_ECONFIG, "remote.password_file");
    write_file("password", "\n");
    assert_refused(PLAIT_ECONFIG, "empty");
    write_file("password", PASSWORD "\r\nanother line\n");
    rig_worker(NULL);
    assert_map_works(10);

    rig_set("PLAIT_REMOTE_PASSWORD", "s3cr3t-but-wrong");
    assert_refused(PLAIT_ECONFIG, "refused the user or the password");
    rig_set("PLAIT_REMOTE_URL", "unix://:%s@%s", ESCAPED, rig_path("socket"));
    assert_map_works(10);
    rig_set("PLAIT_REMOTE_URL", "unix://:%s@%s", ESCAPED, rig_path("missing"));
    assert_refused(PLAIT_EBACKEND, "cannot connect");
    rig_set("PLAIT_REMOTE_URL", "unix://:%s@%s", PASSWORD, rig_path("socket"));
    assert_refused(PLAIT_ECONFIG, "remote.url (from PLAIT_REMOTE_URL) is not valid");
}

Test(security, the_callers_password_is_not_sent_to_workers)
{
    start_cluster(1);
    rig_set("PLAIT_REMOTE_PASSWORD", "s3cr3t");
    rig_set("PLAIT_REMOTE_URL", "unix://default:s3cr3t@%s", rig_path("socket"));
    trial *held = trial_start(trial_new(1, (orders){.to = 1, .waits = 1}));
    cr_assert(test_await(&board->entered, 1));
    const redisReply *chunk =
        rig_command("XRANGE %s - +", rig_key("plait:1:queue:????????????????"))
            ->element[0]
            ->element[1]
            ->element[1];
    cr_assert_not_null(memmem(chunk->str, chunk->len, "work", 4));
    cr_assert_null(memmem(chunk->str, chunk->len, "s3cr3t", 6));
    test_signal(&board->gate);
    trial_join(held);
}

/* The rule that the manual gives, from its words "~plait:*" to the end of its block. */
static const char *rule_from_manual(void)
{
    static char text[1 << 16];
    char path[4096];
    snprintf(path, sizeof path, "%s/docs/cluster.md", test_srcdir);
    FILE *manual = fopen(path, "re");
    RIG_CHECK(manual != NULL && fread(text, 1, sizeof text - 1, manual) > 0 && fclose(manual) == 0);
    char *rule = strstr(text, "~plait:*");
    RIG_CHECK(rule != NULL);
    rule[strcspn(rule, "`")] = '\0';
    for (char *at = rule; (at = strpbrk(at, "\\\n")) != NULL;)
        *at = ' ';
    return rule;
}

Test(security, the_manuals_acl_is_enough_and_less_is_explained)
{
    char configuration[2048];
    snprintf(configuration, sizeof configuration,
             "user crew on >%s %s\nuser guest on >%s ~other:* +@all", PASSWORD, rule_from_manual(),
             PASSWORD);
    rig_server_start(configuration);
    rig_set("PLAIT_REMOTE_PASSWORD", "%s", PASSWORD);
    rig_set("PLAIT_REMOTE_URL", "unix://crew@%s?db=3", rig_path("socket"));
    const pid_t worker = rig_worker(NULL);

    static orders large[1000] = {{.to = 2, .waits = 1}};
    trial *held = trial_new(2, (orders){0});
    held->job.arg = large;
    held->job.arg_size = sizeof large;
    assert_ok(plait_cancel_new(&held->job.cancel));
    trial_start(held);
    cr_assert(test_await(&board->entered, 1));
    trial *queued = trial_start(trial_new(1, (orders){0}));
    RIG_AWAIT(rig_calls("xclaim") > 0);
    plait_cancel_trigger(held->job.cancel);
    cr_assert_eq(trial_join(held), PLAIT_ECANCELLED, "%s", held->error->message);
    plait_cancel_free(held->job.cancel);
    trial_join(queued);
    assert_squares(queued);
    cr_assert_eq(rig_end(worker, SIGTERM), 0);

    plait_lock *lock;
    assert_ok(plait_lock_open(&lock, "name", PLAIT_REACH_CLUSTER));
    assert_ok(plait_lock_acquire(lock, 0));
    const pid_t waiter = rig_fork();
    if (waiter == 0)
        _exit(plait_lock_acquire(lock, 60) != PLAIT_OK || plait_lock_release(lock) != PLAIT_OK);
    RIG_AWAIT(rig_calls("blpop") > 0);
    assert_ok(plait_lock_release(lock));
    cr_assert_eq(rig_end(waiter, 0), 0);
    plait_lock_close(lock);
    cr_assert_eq(rig_command("ACL LOG")->elements, 0);
    cr_assert_eq(rig_key_count("*"), 0, "database 0 was used");

    rig_set("PLAIT_REMOTE_URL", "unix://%s", rig_path("socket"));
    rig_set("PLAIT_REMOTE_USER", "guest");
    assert_refused(PLAIT_ECONFIG, "its ACL bars this user");
    rig_set("PLAIT_REMOTE_URL", "unix://%s?db=99", rig_path("socket"));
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
    if (!rig_run((const char *[]){"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                                  "ec_paramgen_curve:prime256v1", "-nodes", "-subj", "/CN=test",
                                  "-addext", names, "-out", rig_path(pem), "-keyout", rig_path(key),
                                  NULL}))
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
             port, rig_path("server.pem"), rig_path("server.key"), rig_path("client.pem"), clients);
    rig_server_start(configuration);
    rig_command("PING");
    return port;
}

Test(security, tls_verifies_the_certificate_and_the_host_name)
{
    const unsigned port = start_tls_server("DNS:localhost", "no");
    rig_set("PLAIT_REMOTE_URL", "rediss://localhost:%u", port);
    assert_refused(PLAIT_ECONFIG, "certificate was refused");
    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("missing"));
    assert_refused(PLAIT_ECONFIG, "cannot load remote.ca_file");
    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("client.pem"));
    assert_refused(PLAIT_ECONFIG, "certificate was refused");

    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("server.pem"));
    rig_worker(NULL);
    assert_map_works(100);
    rig_command("CLIENT KILL TYPE normal");
    const plait_bytes in = {memset(test_shared(5 << 20), 'x', 5 << 20), 5 << 20};
    plait_bytes out = {0};
    assert_ok(plait_map(&(plait_job){.fn = twice, .count = 1, .in_bytes = &in, .out_bytes = &out}));
    cr_assert(out.size == 2 * in.size && memcmp((const char *)out.data + 9, in.data, in.size) == 0);
    plait_bytes_free(&out, 1);

    rig_set("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    assert_refused(PLAIT_ECONFIG, "mismatch");
    rig_set("PLAIT_REMOTE_URL", "redis://127.0.0.1:%u", port);
    assert_refused(PLAIT_EBACKEND, "use rediss://");
}

Test(security, tls_matches_an_address_and_shows_a_client_certificate)
{
    const unsigned port = start_tls_server("IP:127.0.0.1", "yes");
    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("server.pem"));
    rig_set("PLAIT_REMOTE_URL", "rediss://localhost:%u", port);
    assert_refused(PLAIT_ECONFIG, "mismatch");
    rig_set("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    assert_refused(PLAIT_EBACKEND, "remote.cert_file");
    rig_set("PLAIT_REMOTE_CERT_FILE", "%s", rig_path("client.pem"));
    assert_refused(PLAIT_ECONFIG, "remote.key_file");
    RIG_CHECK(rig_run((const char *[]){"openssl", "genpkey", "-algorithm", "ed25519", "-out",
                                       rig_path("other.key"), NULL}));
    rig_set("PLAIT_REMOTE_KEY_FILE", "%s", rig_path("other.key"));
    assert_refused(PLAIT_ECONFIG, "remote.key_file must be the certificate's");
    rig_set("PLAIT_REMOTE_KEY_FILE", "%s", rig_path("client.key"));
    rig_worker(NULL);
    assert_map_works(100);
}

Test(security, a_renewed_client_certificate_is_taken_up)
{
    const unsigned port = start_tls_server("IP:127.0.0.1", "yes");
    rig_set("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", port);
    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("server.pem"));
    rig_set("PLAIT_REMOTE_CERT_FILE", "%s", rig_path("client.pem"));
    rig_set("PLAIT_REMOTE_KEY_FILE", "%s", rig_path("client.key"));
    rig_worker(NULL);
    assert_map_works(10);

    make_certificate("renewed", "DNS:client");
    RIG_CHECK(link(rig_path("renewed.pem"), rig_path("authority.pem")) == 0);
    RIG_CHECK(rename(rig_path("renewed.pem"), rig_path("client.pem")) == 0);
    rig_command("CONFIG SET tls-ca-cert-file %s", rig_path("authority.pem"));
    cr_assert_gt(rig_command("CLIENT KILL TYPE normal")->integer, 0);
    {
        /* The key does not match yet, which must end nobody's wait. */
        PLAIT_SCOPE("remote.reconnect=300ms");
        assert_refused(PLAIT_EBACKEND, "did not come back");
    }
    RIG_CHECK(rename(rig_path("renewed.key"), rig_path("client.key")) == 0);
    PLAIT_SCOPE("remote.wait=60s");
    assert_map_works(10);
}

static atomic_int forker;
static atomic_bool forked;

static void *fork_once(void *unused)
{
    forker = gettid();
    const pid_t child = rig_fork();
    if (child == 0)
        _exit(0);
    forked = true;
    rig_end(child, 0);
    return unused;
}

/* The child would find OpenSSL's locks held for ever. A pipe keeps a thread in there. */
Test(security, a_fork_waits_for_a_thread_that_is_in_openssl)
{
    RIG_CHECK(mkfifo(rig_path("authorities"), S_IRWXU) == 0);
    rig_set("PLAIT_REMOTE_URL", "rediss://127.0.0.1:%u", free_port());
    rig_set("PLAIT_REMOTE_CA_FILE", "%s", rig_path("authorities"));
    trial *stuck = trial_start(trial_new(1, (orders){0}));
    const int authorities = open(rig_path("authorities"), O_WRONLY | O_CLOEXEC);
    pthread_t thread;
    RIG_CHECK(authorities >= 0 && pthread_create(&thread, NULL, fork_once, NULL) == 0);
    RIG_AWAIT(forked || rig_is_asleep(forker));
    cr_assert_not(forked);
    close(authorities);
    pthread_join(thread, NULL);
    cr_assert_eq(trial_join(stuck), PLAIT_ECONFIG);
}
