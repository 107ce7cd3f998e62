/* What contestants in C and C++ share. See README.md. */
#ifndef BENCH_H
#define BENCH_H

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Ends the contestant as failed, with a printf message, unless `condition` holds. */
#define BENCH_CHECK(condition, ...)                                                                \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, __VA_ARGS__);                                                          \
            fputc('\n', stderr);                                                                   \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

/* The same, for a call of Plait's. */
#define BENCH_OK(call) BENCH_CHECK((call) == PLAIT_OK, "%s", plait_last_error()->message)

__attribute__((noreturn)) static inline void bench_skip(const char *reason)
{
    fprintf(stderr, "%s\n", reason);
    exit(77);
}

/* Prints the contestant's one number. Returns 0, for main. */
static inline int bench_report(double value)
{
    printf("%.6g\n", value);
    return 0;
}

static inline double bench_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline double bench_now(void)
{
    return bench_clock(CLOCK_MONOTONIC);
}

/* The most memory that this process has had resident. getrusage would count its parent's too. */
static inline double bench_peak_mib(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    BENCH_CHECK(status != NULL, "/proc/self/status: %s", strerror(errno));
    char line[256];
    double peak = 0;
    while (fgets(line, sizeof line, status) != NULL)
        if (strncmp(line, "VmHWM:", 6) == 0)
            peak = strtod(line + 6, NULL) / 1024;
    fclose(status);
    return peak;
}

/* Memory whose pages are all present, so that no timed run pays for them. */
static inline void *bench_alloc(size_t count, size_t size)
{
    void *memory = reallocarray(NULL, count, size);
    BENCH_CHECK(memory != NULL, "out of memory");
    return memset(memory, 0xff, count * size);
}

static inline size_t bench_number(const char *text)
{
    char *end;
    const unsigned long value = strtoul(text, &end, 10);
    BENCH_CHECK(end != text && *end == '\0', "\"%s\" is not a number", text);
    return value;
}

static inline int bench_compare(const void *left, const void *right)
{
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return a < b ? -1 : a > b ? 1 : 0;
}

/* Sorts `values`. */
static inline double bench_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, bench_compare);
    return values[count / 2];
}

#endif
