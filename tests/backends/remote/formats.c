/* URLs, commands and messages, without a server. */
#include "suite.h"

#include "backends/remote/command.h"
#include "backends/remote/url.h"
#include "backends/remote/wire.h"

#include <hiredis.h>
#include <limits.h>

Test(formats, urls_are_taken_apart)
{
    const char *const cases[][4] = {
        {"redis://ash", "redis://ash:6379", "", ""},
        {"rediss://:pw@ash.example:7000/", "rediss://ash.example:7000", "", "pw"},
        {"redis://me:p%40:/w@d@[::1]:1/12", "redis://[::1]:1/12", "me", "p@:/w@d"},
        {"redis://m%3Ae@ash/0", "redis://ash:6379", "m:e", ""},
        {" REDIS://:pw@ash:1\r\n", "redis://ash:1", "", "pw"},
        {"valkeys://ash/?ssl_cert_reqs=CERT_REQUIRED&db=3", "rediss://ash:6379/3", "", ""},
        {"redis://ash/2?ssl=True", "rediss://ash:6379/2", "", ""},
        {"unix:///a@/b%20c", "unix:///a@/b c", "", ""},
        {"unix://me:p@/w@/run/s?db=2", "unix:///run/s?db=2", "me", "p@/w"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        remote_url url;
        cr_assert_null(remote_url_parse(&url, cases[i][0]), "%s", cases[i][0]);
        cr_assert_str_eq(url.shown, cases[i][1]);
        cr_assert_str_eq(url.user, cases[i][2]);
        cr_assert_str_eq(url.password, cases[i][3]);
    }
}

Test(formats, a_bad_url_is_told_why)
{
    char long_path[200] = "unix:///";
    memset(long_path + 8, 'a', 107);
    const char *const cases[][2] = {{"ash:6379", "begin with"},
                                    {"redis://", "no host"},
                                    {"redis://:pw@", "no host"},
                                    {"redis://ash:0", "port"},
                                    {"redis://ash:65536", "port"},
                                    {"redis://ash:4294967297", "port"},
                                    {"redis://[::1", "]"},
                                    {"ash:6380,password=pw,ssl=True", ":PASSWORD@"},
                                    {"redis://ash/0?password=p@w", ":PASSWORD@"},
                                    {"rediss://ash?ssl_cert_reqs=none", "remote.ca_file"},
                                    {"redis://ash?family=6", "remove it"},
                                    {"redis://ash:1,elm:2", "one server"},
                                    {"\"redis://ash\"", "quotes"},
                                    {"redis-cli -u redis://ash", "only the URL"},
                                    {"sentinel://ash", "Sentinel"},
                                    {"redis://ash/one", "database"},
                                    {"redis://ash?password=pw", "may follow"},
                                    {"redis://a\nb", "may follow"},
                                    {"redis://:%4@ash", "%25"},
                                    {"redis://:a%00b@ash", "%00"},
                                    {"unix://relative", "absolute"},
                                    {"unix:///s?db=", "?db="},
                                    {long_path, "107"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        remote_url url;
        const char *problem = remote_url_parse(&url, cases[i][0]);
        cr_assert(problem != NULL && strstr(problem, cases[i][1]), "%s: %s", cases[i][0], problem);
    }
}

/* These bytes are the released format: old and new programs meet on one server. */
static const unsigned char chunk[] = "PLR\1\1\0\0\0"
                                     "\1\2\3\4\5\6\7\10"
                                     "\2\0\0\0\0\0\0\0"
                                     "\3\0\0\0\0\0\0\0"
                                     "\4\0\0\0\0\0\0\0"
                                     "\5\0\0\0\0\0\0\0"
                                     "\1\0\0\0\0\0\0\0"
                                     "\3\0\0\0\1\0\0\0"
                                     "\4\0\0\0\0\0\0\0"
                                     "jobAbody";

Test(formats, a_message_has_fixed_bytes)
{
    remote_message got;
    cr_assert_null(remote_wire_parse(&got, (plait_bytes){chunk, sizeof chunk - 1}));
    cr_assert(got.kind == REMOTE_CHUNK && got.caller == 0x0807060504030201 && got.session == 2 &&
              got.ticket == 3 && got.value == 4 && got.expiry == 5 && got.arg_size == 1);
    cr_assert(got.job.size == 3 && *(const char *)got.arg.data == 'A' && got.body.size == 4);
    unsigned char header[REMOTE_HEADER_SIZE];
    remote_wire_header(header, &got);
    cr_assert_arr_eq(header, chunk, sizeof header);
}

Test(formats, a_message_that_is_cut_padded_oversized_or_inconsistent_is_refused)
{
    remote_message got;
    for (size_t size = 0; size <= sizeof chunk; size++)
        cr_assert((remote_wire_parse(&got, (plait_bytes){chunk, size}) == NULL) ==
                  (size == sizeof chunk - 1));
    unsigned char *copy = memcpy(test_shared(REMOTE_MESSAGE_MAX + 1), chunk, sizeof chunk);
    cr_assert_not_null(
        strstr(remote_wire_parse(&got, (plait_bytes){copy, REMOTE_MESSAGE_MAX + 1}), "MiB"));
    for (size_t at = 0; at < REMOTE_HEADER_SIZE; at = at == 7 ? 44 : at + 1) {
        copy[at] ^= 0x80;
        cr_assert_not_null(remote_wire_parse(&got, (plait_bytes){copy, sizeof chunk - 1}), "%zu",
                           at);
        copy[at] ^= 0x80;
    }
}

static bool is_formatted_as_by_hiredis(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pl_buffer ours = {0};
    remote_command_add(&ours, 0, format, arguments);
    char *theirs = NULL;
    const int size = redisvFormatCommand(&theirs, format, arguments);
    va_end(arguments);
    const bool same =
        !ours.failed && ours.size == (size_t)size && memcmp(ours.data, theirs, ours.size) == 0;
    redisFreeCommand(theirs);
    pl_buffer_free(&ours);
    return same;
}

Test(formats, commands_keep_each_value_within_its_word)
{
    cr_assert(is_formatted_as_by_hiredis("PING"));
    cr_assert(is_formatted_as_by_hiredis(" SET  %s:key %s %s ", "a b\r\n%d", "", "last"));
    cr_assert(is_formatted_as_by_hiredis("SET %b %b", "a\0 b", (size_t)4, "", (size_t)0));
    cr_assert(is_formatted_as_by_hiredis("A %d %ld %lld %d", INT_MIN, LONG_MAX, LLONG_MIN, 0));
    cr_assert(is_formatted_as_by_hiredis("A %u %lu-%llu", UINT_MAX, 0UL, ULLONG_MAX));
    cr_assert(is_formatted_as_by_hiredis("A q:%016lx:%lx %016lx", 0xabUL, 0UL, ULONG_MAX));
    cr_assert_not(is_formatted_as_by_hiredis("A %g", 0.5));
}
