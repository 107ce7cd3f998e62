/* Runs careless code over rows of input. Some rows crash it and some hang it; the others still get
 * their answers, and the report says which rows went wrong, and where in the code.
 *
 *     survive [ROW...]      a row is NAME,NUMBER; without any, a sample is used
 *
 * It exits with 0 if every row has an answer, 1 if some have none, and 2 if the map could not run.
 */
#include <plait.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TIMEOUT_SECONDS 1.0

/* The bugs below are the point of the example, so a sanitizer is not to step in. */
#define CARELESS __attribute__((noinline, no_sanitize("undefined")))

/* Crashes on a row that has no comma. */
CARELESS static char *split_row(char *row)
{
    char *comma = strchr(row, ',');
    *comma = '\0';
    return comma + 1;
}

/* The length of the Collatz sequence. It never ends for 0. */
CARELESS static uint64_t count_steps(uint64_t number)
{
    uint64_t steps = 0;
    for (; number != 1; steps++)
        number = number % 2 == 0 ? number / 2 : 3 * number + 1;
    return steps;
}

static int solve_row(const plait_call *call)
{
    char row[256];
    if (call->in_size >= sizeof row)
        return plait_fail(call, "the row is longer than %zu bytes", sizeof row - 1);
    snprintf(row, sizeof row, "%.*s", (int)call->in_size, (const char *)call->in);

    const char *digits = split_row(row);
    const size_t length = strspn(digits, "0123456789");
    if (length == 0 || length > 9 || digits[length] != '\0')
        return plait_fail(call, "\"%s\" is not a number of up to nine digits", digits);
    *(uint64_t *)call->out = count_steps(strtoull(digits, NULL, 10));
    return 0;
}
PLAIT_TASK(solve_row);

/* Errors come as they happen, and the report is in the order of the rows. */
static void keep_error(const plait_error *error, void *context)
{
    const plait_error **errors = context;
    errors[error->index] = plait_error_keep(error);
}

static void print_error(const plait_error *error)
{
    printf("%s\n", error->message);
    for (const char *frame = plait_error_trace(error); *frame != '\0';) {
        const size_t length = strcspn(frame, "\n");
        printf("    at %.*s\n", (int)length, frame);
        frame += length + (frame[length] != '\0');
    }
}

static int solve(const plait_bytes *rows, size_t count, uint64_t *steps, const plait_error **errors)
{
    const int code = plait_map(&(plait_job){
        .fn = solve_row,
        .count = count,
        .in_bytes = rows,
        .out = steps,
        .out_size = sizeof *steps,
        .label = "rows",
        .timeout = TIMEOUT_SECONDS, /* which also asks for a backend that isolates items */
        .keep_going = 1,
        .on_error = keep_error,
        .context = errors,
    });
    if (code != PLAIT_OK && plait_last_error()->index == PLAIT_NO_INDEX) {
        fprintf(stderr, "survive: %s\n", plait_last_error()->message);
        return 2;
    }

    size_t answered = 0;
    for (size_t i = 0; i < count; i++) {
        printf("row %zu: ", i);
        if (errors[i] != NULL)
            print_error(errors[i]);
        else
            printf("%" PRIu64 " steps\n", steps[i]);
        answered += errors[i] == NULL;
    }
    printf("%zu of %zu rows have an answer\n", answered, count);
    return answered == count ? 0 : 1;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();

    static const char *const sample[] = {"ash,27", "birch,97", "cedar 871", "elm,6171",
                                         "fir,0",  "oak,many", "yew,77031"};
    const size_t count = argc > 1 ? (size_t)argc - 1 : sizeof sample / sizeof *sample;
    plait_bytes *rows = calloc(count, sizeof *rows);
    uint64_t *steps = calloc(count, sizeof *steps);
    const plait_error **errors = calloc(count, sizeof *errors);

    int status = 2;
    if (rows != NULL && steps != NULL && errors != NULL) {
        for (size_t i = 0; i < count; i++) {
            const char *row = argc > 1 ? argv[i + 1] : sample[i];
            rows[i] = (plait_bytes){row, strlen(row)};
        }
        status = solve(rows, count, steps, errors);
        for (size_t i = 0; i < count; i++)
            plait_error_free(errors[i]);
    } else {
        perror("survive");
    }
    free(errors);
    free(steps);
    free(rows);
    return status;
}
