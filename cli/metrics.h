/* The tables of `plait status`, as gauges in Prometheus's text format. */
#ifndef CLI_METRICS_H
#define CLI_METRICS_H

#include "cli.h"

#include <plait/plugin.h>

/* Starts zeroed. */
typedef struct cli_metrics {
    struct cli_sample *samples;
    size_t count;
    size_t capacity;
    unsigned reported; /* a bit for each gauge whose table was there */
    bool short_of_memory;
} cli_metrics;

/* Whether the text is a number that both JSON and Prometheus read. */
bool cli_is_decimal(const char *text);

/* A plait_report_fn, whose context is the cli_metrics. */
void cli_metrics_add(const char *table, const plait_field *fields, size_t count, void *context);
/* Returns CLI_OK or CLI_FAILED. */
int cli_metrics_print(cli_metrics *self);
void cli_metrics_free(cli_metrics *self);

#endif
