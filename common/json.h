/* Writes JSON that is valid whatever the strings hold, and safe on a terminal. */
#ifndef PL_JSON_H
#define PL_JSON_H

#include "common/buffer.h"

/* Starts zeroed, but for the layout. The caller checks, prints and frees `text`. */
typedef struct pl_json {
    pl_buffer text;
    unsigned lines; /* layout: each value that is nested at most this deep starts a line */
    bool compact;   /* layout: no space after a comma or a colon */
    unsigned depth;
    bool follows; /* the open array or object has a value already */
} pl_json;

/* Each adds a value. `name` is its name in an object, and NULL anywhere else. */

/* NULL gives null, and a stray byte U+FFFD. */
void pl_json_string(pl_json *json, const char *name, const char *text);
/* The format must make a number in every locale, which %f does not. */
void pl_json_number(pl_json *json, const char *name, const char *format, ...) PLAIT_PRINTF(3, 4);
/* `bracket` is '{' or '[', and then '}' or ']'. */
void pl_json_open(pl_json *json, const char *name, char bracket);
void pl_json_close(pl_json *json, char bracket);

#endif
