/* Prints text from anywhere so that it stays text. */
#include "cli.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

static void write_piece(void *out, const char *piece, size_t size)
{
    fwrite(piece, 1, size, out);
}

void cli_print_text(FILE *out, const char *text)
{
    if (text != NULL)
        pl_text_escape(text, strlen(text), write_piece, out);
}

int cli_print_document(pl_json *json)
{
    const int status = json->text.failed ? cli_fail("out of memory") : CLI_OK;
    if (status == CLI_OK && json->text.size > 0)
        puts(json->text.data);
    pl_buffer_free(&json->text);
    return status;
}

PLAIT_PRINTF(1, 0) static void complain(const char *format, va_list arguments)
{
    char *message = NULL;
    if (vasprintf(&message, format, arguments) < 0)
        message = NULL;
    /* What was printed so far comes first, where both streams go to one place. */
    fflush(stdout);
    fputs("plait: ", stderr);
    cli_print_text(stderr, message != NULL ? message : "out of memory");
    fputc('\n', stderr);
    free(message);
}

int cli_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return CLI_FAILED;
}

int cli_usage(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    complain(format, arguments);
    va_end(arguments);
    return CLI_USAGE;
}
