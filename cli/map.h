/* The parts of `plait map`. */
#ifndef CLI_MAP_H
#define CLI_MAP_H

#include "cli.h"

#include "common/buffer.h"

/* The most that Linux passes as one argument. */
#define MAP_LONGEST_LINE (((size_t)128 << 10) - 1)

/* map_input.c: the lines of standard input. Starts zeroed, but for the first member. */
typedef struct map_input {
    char separator;
    bool ended;
    bool failed;
    size_t at, size;
    pl_buffer line;
    char bytes[1 << 16];
} map_input;

/* A stream's source. A line that is too long is cut, to a length that is still too long. */
int map_input_next(map_input *input, plait_feed *feed);

/* map_task.c: runs a command for one line. */

/* Makes a job of the command, whose `arg` lies in `arg`. From now on this process runs no other.
 * False without memory. */
bool map_task_prepare(char *const *words, pl_buffer *arg, plait_job *job);
/* What the cluster knows that command by. */
const char *map_task_name(void);
/* In a worker that has no command line: lets it run its caller's command, if it is that caller's
 * own process. */
void map_task_admit(void);

/* Why the line cannot be an argument, or NULL. */
const char *map_line_flaw(plait_bytes line);
/* The words of the job's command for one line, in one block to free; NULL without memory. */
char **map_words(const char *arg, plait_bytes line);

#endif
