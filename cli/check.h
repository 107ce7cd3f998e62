/* What the two halves of `plait check` share. */
#ifndef CLI_CHECK_H
#define CLI_CHECK_H

#include "../plugins/check/suite.h"

typedef struct cli_report {
    bool tap;
    size_t passed;
    size_t failed;
    size_t skipped;
    double seconds;
} cli_report;

void cli_report_add(cli_report *report, const check *which, const check_outcome *outcome);
void cli_report_end(const cli_report *report, const char *plugin);

#endif
