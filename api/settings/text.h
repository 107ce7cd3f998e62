/* Text as people type it. Nothing here depends on the locale. */
#ifndef PL_TEXT_H
#define PL_TEXT_H

#include "common/buffer.h"

typedef struct pl_span {
    const char *at;
    const char *end;
} pl_span;

/* The arguments of "%.*s". */
#define PL_SPAN(span) (int)pl_span_size(span), (span).at

static inline size_t pl_span_size(pl_span span)
{
    return (size_t)(span.end - span.at);
}

pl_span pl_span_of(const char *text);
/* Blanks include the no-break and zero-width spaces that come with pasted text. */
pl_span pl_span_skip_blanks(pl_span span);
pl_span pl_span_trim(pl_span span);
/* Whether it is `word`, in any letter case. */
bool pl_span_is(pl_span span, pl_span word);
/* Takes the next part off a list. False when there is none left. */
bool pl_span_next(pl_span *list, char separator, pl_span *part);

char pl_lower(char letter);
/* Letters, digits, '_' and '-': what the names of plugins and their keys are made of. */
bool pl_is_name_letter(char letter);

typedef enum pl_quoting { PL_UNQUOTED, PL_QUOTED, PL_UNCLOSED } pl_quoting;

/* If `text` starts with a quote, moves what is quoted from it to `out`. */
pl_quoting pl_unquote(pl_span *text, pl_buffer *out);

/* Adds a URL with "***" in place of whatever might be a password. */
void pl_add_redacted_url(pl_buffer *out, const char *url);

#endif
