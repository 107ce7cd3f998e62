/* The output of `plait check`: for people, or as TAP. */
#include "check.h"
#include "cli.h"

#include <string.h>

static void print_lines(const char *margin, const char *text)
{
    while (*(text += strspn(text, "\n")) != '\0') {
        char line[4096];
        snprintf(line, sizeof line, "%.*s", (int)strcspn(text, "\n"), text);
        fputs(margin, stdout);
        cli_print_text(stdout, line);
        putchar('\n');
        text += strlen(line);
    }
}

static size_t total(const cli_report *report)
{
    return report->passed + report->failed + report->skipped;
}

void cli_report_add(cli_report *report, const check *which, const check_outcome *outcome)
{
    const bool failed = outcome->verdict == CHECK_FAILED;
    const bool skipped = outcome->verdict == CHECK_SKIPPED;
    report->failed += failed;
    report->skipped += skipped;
    report->passed += !failed && !skipped;
    report->seconds += outcome->seconds;

    if (report->tap)
        printf("%s %zu - %s%s", failed ? "not ok" : "ok", total(report), which->name,
               skipped ? " # SKIP " : "");
    else
        printf("%-4s  %-24s %s",
               failed    ? "FAIL"
               : skipped ? "skip"
                         : "ok",
               which->name, skipped ? "" : which->promise);
    cli_print_text(stdout, skipped ? outcome->detail : "");
    putchar('\n');
    if (failed) {
        print_lines(report->tap ? "# " : "      ", outcome->detail);
        print_lines(report->tap ? "# | " : "      | ", outcome->output);
    }
    fflush(stdout);
}

void cli_report_end(const cli_report *report, const char *plugin)
{
    if (report->tap)
        printf("1..%zu\n# ", total(report));
    else
        putchar('\n');
    cli_print_text(stdout, plugin);
    printf(": %zu passed, %zu failed, %zu skipped, in %.1f s\n", report->passed, report->failed,
           report->skipped, report->seconds);
}
