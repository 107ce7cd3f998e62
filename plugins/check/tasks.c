#include "suite.h"

static check_task *first;

void check_task_add(check_task *task)
{
    task->next = first;
    first = task;
}

void check_withdraw_tasks(void)
{
    for (; first != NULL; first = first->next)
        plait_task_remove(first->task);
}
