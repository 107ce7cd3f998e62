/* Maps the leaves of a JSON document, and prints a document of the same shape. */
#include "tree.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: jsonmap [--keep-going] upper|factor [FILE]\n"
    "  upper         turns the ASCII letters of each string into capitals\n"
    "  factor        turns each positive integer into the list of its prime factors\n"
    "  --keep-going  turns a leaf that fails into null, and goes on\n";

/* An item is a leaf as JSON text. A result is too, so any leaf can be passed on as it is. */
static int upper(const plait_call *call)
{
    json_t *leaf = leaf_parse(call->in, call->in_size);
    if (leaf == NULL)
        return PLAIT_EFAILED;
    if (!json_is_string(leaf))
        return leaf_emit(call, leaf);
    const size_t length = json_string_length(leaf);
    char *text = malloc(length + 1);
    for (size_t i = 0; text != NULL && i < length; i++) {
        const char letter = json_string_value(leaf)[i];
        text[i] = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
    }
    json_t *result = json_stringn(text, length);
    free(text);
    json_decref(leaf);
    return leaf_emit(call, result);
}
PLAIT_TASK(upper);

static int factor(const plait_call *call)
{
    json_t *leaf = leaf_parse(call->in, call->in_size);
    if (leaf == NULL)
        return PLAIT_EFAILED;
    if (!json_is_integer(leaf))
        return leaf_emit(call, leaf);
    json_int_t left = json_integer_value(leaf);
    json_decref(leaf);
    if (left < 1)
        return plait_fail(call, "%" JSON_INTEGER_FORMAT " has no prime factors", left);
    json_t *factors = json_array();
    for (json_int_t divisor = 2; left > 1;) {
        if (divisor > left / divisor)
            divisor = left;
        if (left % divisor != 0) {
            divisor += divisor == 2 ? 1 : 2;
            continue;
        }
        if (json_array_append_new(factors, json_integer(divisor)) != 0) {
            json_decref(factors);
            return plait_fail(call, "out of memory");
        }
        left /= divisor;
    }
    return leaf_emit(call, factors);
}
PLAIT_TASK(factor);

/* Plait's messages are safe to print, whatever was in the input. */
static int report(void)
{
    fprintf(stderr, "jsonmap: %s\n", plait_last_error()->message);
    return EXIT_FAILURE;
}

static json_t *load(const char *path)
{
    const size_t flags = JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES;
    json_error_t error;
    json_t *document =
        path != NULL ? json_load_file(path, flags, &error) : json_loadf(stdin, flags, &error);
    if (document == NULL && error.line < 1)
        plait_fail(NULL, "%s", error.text);
    else if (document == NULL)
        plait_fail(NULL, "%s:%d:%d: %s", error.source, error.line, error.column, error.text);
    return document;
}

static bool print(const json_t *document)
{
    return json_dumpf(document, stdout, JSON_ENCODE_ANY | JSON_COMPACT) == 0 &&
           putchar('\n') != EOF && fflush(stdout) == 0;
}

int main(int argc, char **argv)
{
    if (plait_is_worker())
        return plait_serve();
    if (argc == 2 && strcmp(argv[1], "--help") == 0)
        return fputs(usage, stdout) == EOF;

    plait_job job = {.label = "jsonmap"};
    job.keep_going = argc > 1 && strcmp(argv[1], "--keep-going") == 0;
    const int first = 1 + job.keep_going;
    if (argc > first)
        job.fn = strcmp(argv[first], "upper") == 0    ? upper
                 : strcmp(argv[first], "factor") == 0 ? factor
                                                      : NULL;
    if (job.fn == NULL || argc > first + 2) {
        fputs(usage, stderr);
        return 2;
    }

    json_t *document = load(argv[first + 1]);
    if (document == NULL)
        return report();
    json_t *result = NULL;
    int status = tree_map(&job, document, &result) == PLAIT_OK ? EXIT_SUCCESS : report();
    if (result != NULL && !print(result)) {
        perror("jsonmap: cannot write the result");
        status = EXIT_FAILURE;
    }
    json_decref(result);
    json_decref(document);
    return status;
}
