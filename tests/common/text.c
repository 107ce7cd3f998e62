/* Escaping for terminals, and the JSON writer. */
#include "common/json.h"

#include <criterion/criterion.h>
#include <string.h>

static const struct {
    const char *text;
    const char *terminal;
    const char *json;
} samples[] = {
    {"", "", "\"\""},
    {"a\"\\\xc3\xa9\xf0\x9f\x99\x82", "a\"\\\xc3\xa9\xf0\x9f\x99\x82",
     "\"a\\\"\\\\\xc3\xa9\xf0\x9f\x99\x82\""},
    {"\n\x1b\x7f\xc2\x9b", "\\x0a\\x1b\\x7f\\xc2\\x9b", "\"\\u000a\\u001b\\u007f\\u009b\""},
    {"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac",
     "\"\\u202e\\u202c\""},                                           /* reorder a line */
    {"\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\""},                 /* overlong */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""}, /* a surrogate */
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, /* too high */
    {"\xe2\x82", "\\xe2\\x82", "\"\\ufffd\\ufffd\""}, /* cut short */
};

Test(text, terminals_and_json_escape_the_same_characters)
{
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        pl_buffer line = {0};
        pl_buffer_add_printable(&line, samples[i].text, strlen(samples[i].text));
        cr_expect_str_eq(line.data, samples[i].terminal);
        pl_buffer_free(&line);
        pl_json json = {0};
        pl_json_string(&json, NULL, samples[i].text);
        cr_expect_str_eq(json.text.data, samples[i].json);
        pl_buffer_free(&json.text);
    }
}

Test(text, a_character_is_not_read_past_the_given_size)
{
    cr_assert_eq(pl_printable_prefix("a\xc3\xa9", 2), 1);
    cr_assert_eq(pl_printable_prefix("a\xc3\xa9", 3), 3);
}

static void expect_layout(pl_json json, const char *expected)
{
    pl_json_open(&json, NULL, '{');
    pl_json_open(&json, "none", '[');
    pl_json_close(&json, ']');
    pl_json_open(&json, "rows", '[');
    pl_json_open(&json, NULL, '{');
    pl_json_number(&json, "n", "%d", -1);
    pl_json_string(&json, "s", NULL);
    pl_json_close(&json, '}');
    pl_json_string(&json, NULL, "x");
    pl_json_close(&json, ']');
    pl_json_close(&json, '}');
    cr_expect_str_eq(json.text.data, expected);
    pl_buffer_free(&json.text);
}

Test(json, each_layout_holds_the_same_values)
{
    expect_layout((pl_json){.compact = true},
                  "{\"none\":[],\"rows\":[{\"n\":-1,\"s\":null},\"x\"]}");
    expect_layout((pl_json){0}, "{\"none\": [], \"rows\": [{\"n\": -1, \"s\": null}, \"x\"]}");
    expect_layout(
        (pl_json){.lines = 2},
        "{\n  \"none\": [],\n  \"rows\": [\n    {\"n\": -1, \"s\": null},\n    \"x\"]\n}");
}
