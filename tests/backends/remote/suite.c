#include "suite.h"

#include <criterion/options.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

int work(const plait_call *call)
{
    const orders *told = call->arg;
    board->pids[call->index] = getpid();
    board->runs[call->index]++;
    if (call->index >= told->from && call->index < told->to) {
        test_signal(&board->waiting);
        if (told->waits && !test_await(&board->go, 1))
            return plait_fail(call, "the gate never opened");
        if (told->raises != 0)
            raise(told->raises);
        if (told->exits != 0)
            _exit(told->exits - 1);
        if (told->fails)
            return plait_fail(call, "told to fail");
    }
    *(uint64_t *)call->out = (uint64_t)call->index * call->index;
    return 0;
}
PLAIT_TASK(work);

int twice(const plait_call *call)
{
    const int code = plait_emit(call, call->in, call->in_size);
    return code != PLAIT_OK ? code : plait_emit(call, call->in, call->in_size);
}
PLAIT_TASK(twice);

squares_map *squares_new(size_t count, orders told)
{
    squares_map *self = test_shared(sizeof *self);
    self->orders = told;
    self->job = (plait_job){.fn = work,
                            .count = count,
                            .out = self->out,
                            .out_size = sizeof *self->out,
                            .arg = &self->orders,
                            .arg_size = sizeof self->orders,
                            .status = self->status};
    return self;
}

int squares_run(squares_map *self)
{
    static const plait_error *_Atomic kept[16];
    static atomic_uint next;
    self->code = plait_map(&self->job);
    self->error = plait_error_keep(plait_last_error());
    plait_error_free(atomic_exchange(&kept[next++ % 16], self->error));
    return self->code;
}

static void *run_on_thread(void *self)
{
    squares_run(self);
    return NULL;
}

squares_map *squares_start(squares_map *self)
{
    CHECK(pthread_create(&self->thread, NULL, run_on_thread, self) == 0);
    return self;
}

int squares_join(squares_map *self)
{
    CHECK(pthread_join(self->thread, NULL) == 0);
    return self->code;
}

void assert_squares(const squares_map *self)
{
    cr_assert_eq(self->code, PLAIT_OK, "%s", self->error->message);
    size_t right = 0;
    while (right < self->job.count && self->out[right] == (uint64_t)right * right)
        right++;
    cr_assert_eq(right, self->job.count, "item %zu is wrong", right);
}

void assert_map_works(size_t count)
{
    squares_map *plain = squares_new(count, (orders){0});
    squares_run(plain);
    assert_squares(plain);
}

void start_cluster(unsigned workers)
{
    server_start("");
    for (unsigned i = 0; i < workers; i++)
        worker_start(NULL);
}

static void write_hex(char text[41], const unsigned char *id)
{
    for (size_t i = 0; i < 20; i++)
        snprintf(text + 2 * i, 3, "%02x", id[i]);
}

const char *another_build(const char *name, char ours[41], char theirs[41])
{
    const int from = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct stat status;
    CHECK(from >= 0 && fstat(from, &status) == 0);
    const size_t size = (size_t)status.st_size;
    unsigned char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, from, 0);
    const struct {
        uint32_t words[3];
        char name[4];
    } note = {{4, 20, 3}, "GNU"};
    CHECK(bytes != MAP_FAILED);
    unsigned char *id = memmem(bytes, size, &note, sizeof note);
    CHECK(id != NULL);
    id += sizeof note;
    write_hex(ours, id);
    id[0] ^= 0xff;
    write_hex(theirs, id);
    const char *path = scratch_path(name);
    const int to = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);
    CHECK(to >= 0 && write(to, bytes, size) == status.st_size && close(to) == 0);
    munmap(bytes, size);
    close(from);
    return path;
}

unsigned free_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    const int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    CHECK(fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 &&
          getsockname(fd, (struct sockaddr *)&address, &size) == 0);
    close(fd);
    return ntohs(address.sin_port);
}

static void prepare_worker(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    const char *directory = getenv("TEST_WORKER_DIRECTORY");
    CHECK(directory == NULL || chdir(directory) == 0);
}

int main(int argc, char **argv)
{
    serve_if_worker(prepare_worker);
    if (!server_is_installed()) {
        puts("skipped: redis-server is not in PATH");
        return 77;
    }
    struct criterion_test_set *tests = criterion_initialize();
    criterion_options.jobs = 6; /* they mostly wait for leases to run out */
    const int failed = criterion_handle_args(argc, argv, true) && !criterion_run_all_tests(tests);
    criterion_finalize(tests);
    return failed;
}
