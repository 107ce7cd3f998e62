/* The text of a scope: key=value key?=value key="a value" */
#include "settings/assignment.h"

#include <string.h>

#define SCOPE_MAX 65536U
#define BLANKS " \t\n\r\f\v"

static const plait_error *parse_value(pl_assignment **list, pl_span key, unsigned flags,
                                      pl_span *rest)
{
    pl_buffer quoted = {0};
    const pl_quoting quoting = pl_unquote(rest, &quoted);
    pl_span text = {rest->at, rest->at + strcspn(rest->at, BLANKS)};
    rest->at = text.end;

    const plait_error *error = NULL;
    if (quoted.failed)
        error = pl_error_no_memory();
    else if (quoting == PL_UNCLOSED)
        error = pl_config_error("bad scope: the value of %.*s has no closing quote", PL_SPAN(key));
    else if (quoting == PL_QUOTED && text.at != text.end)
        error = pl_config_error("bad scope: the value of %.*s goes on after its closing quote",
                                PL_SPAN(key));
    else
        error = pl_assignment_add(list, key, quoted.size > 0 ? pl_span_of(quoted.data) : text,
                                  PL_SCOPE_ORIGIN, flags);
    pl_buffer_free(&quoted);
    return error;
}

/* A plugin that is not loaded yet may declare the key so. */
static bool may_be_secret(const pl_assignment *given)
{
    const pl_declared *declared = pl_registry_find(given->key);
    return declared != NULL
               ? (declared->setting.flags & (PLAIT_SETTING_SECRET | PLAIT_SETTING_URL)) != 0
               : strchr(given->key, '.') != NULL;
}

const plait_error *pl_parse_scope(pl_assignment **list, const char *text)
{
    pl_span rest = {text, text + strnlen(text, SCOPE_MAX + 1)};
    if (pl_span_size(rest) > SCOPE_MAX)
        return pl_config_error("bad scope: it is longer than %u bytes", SCOPE_MAX);
    const plait_error *error = NULL;
    for (rest = pl_span_skip_blanks(rest); error == NULL && rest.at < rest.end;
         rest = pl_span_skip_blanks(rest)) {
        pl_span key = {rest.at, rest.at};
        while (pl_is_name_letter(*key.end) || *key.end == '.')
            key.end++;
        rest = pl_span_skip_blanks((pl_span){key.end, rest.end});
        const bool spaced = rest.at != key.end;
        const bool weak = *rest.at == '?';
        if (key.at == key.end || rest.at[weak] != '=') {
            if (*list != NULL && may_be_secret(*list))
                return pl_config_error("bad scope after the value of %s (byte %td): expected "
                                       "key=value or key?=value; quote a value that holds spaces",
                                       (*list)->key, key.at - text + 1);
            /* Only the key is quoted, since what follows may be a secret. */
            key.end += key.at == key.end;
            return pl_config_error("bad scope at \"%.*s\" (byte %td): expected key=value or "
                                   "key?=value, separated by spaces",
                                   PL_SPAN(key), key.at - text + 1);
        }
        rest.at += weak + 1;
        /* "a = b" is one assignment, but in "a= b=c" the first value is empty. */
        if (spaced)
            rest = pl_span_skip_blanks(rest);
        error = parse_value(list, key, weak ? PL_ASSIGNMENT_WEAK : 0, &rest);
    }
    return error;
}
