/* The library's log, as lines in memory. */
#ifndef TESTS_SUPPORT_LOG_H
#define TESTS_SUPPORT_LOG_H

/* Collects it from now on, and forgets what came before. */
void log_capture(void);
/* Counts the lines that hold `part`, or waits for that many. */
unsigned log_count(const char *part);
void log_await(const char *part, unsigned count);
/* All the lines, each with a newline. The text lasts until the next call. */
const char *log_text(void);

#endif
