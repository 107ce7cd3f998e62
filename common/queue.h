/* The intrusive lists of queue(3), whose header musl lacks. Only what Plait uses is here. */
#ifndef PL_QUEUE_H
#define PL_QUEUE_H

#if __has_include(<sys/queue.h>)
#include <sys/queue.h>
#else

#include <stddef.h>

/* `to_me` is the pointer that leads to an element, and `end` the null one that ends a queue. */
#define LIST_HEAD(name, type)                                                                      \
    struct name {                                                                                  \
        struct type *first;                                                                        \
    }
#define LIST_ENTRY(type)                                                                           \
    struct {                                                                                       \
        struct type *next, **to_me;                                                                \
    }
#define LIST_INIT(head) ((void)((head)->first = NULL))
#define LIST_FIRST(head) ((head)->first)
#define LIST_EMPTY(head) ((head)->first == NULL)
#define LIST_NEXT(element, link) ((element)->link.next)
#define LIST_FOREACH(each, head, link)                                                             \
    for ((each) = (head)->first; (each) != NULL; (each) = (each)->link.next)
#define LIST_INSERT_HEAD(head, element, link)                                                      \
    do {                                                                                           \
        if (((element)->link.next = (head)->first) != NULL)                                        \
            (head)->first->link.to_me = &(element)->link.next;                                     \
        (element)->link.to_me = &(head)->first;                                                    \
        (head)->first = (element);                                                                 \
    } while (0)
#define LIST_REMOVE(element, link)                                                                 \
    do {                                                                                           \
        if ((element)->link.next != NULL)                                                          \
            (element)->link.next->link.to_me = (element)->link.to_me;                              \
        *(element)->link.to_me = (element)->link.next;                                             \
    } while (0)

#define STAILQ_HEAD(name, type)                                                                    \
    struct name {                                                                                  \
        struct type *first, **end;                                                                 \
    }
#define STAILQ_HEAD_INITIALIZER(head)                                                              \
    {                                                                                              \
        NULL, &(head).first                                                                        \
    }
#define STAILQ_ENTRY(type)                                                                         \
    struct {                                                                                       \
        struct type *next;                                                                         \
    }
#define STAILQ_INIT(head) ((void)(*((head)->end = &(head)->first) = NULL))
#define STAILQ_FIRST LIST_FIRST
#define STAILQ_EMPTY LIST_EMPTY
#define STAILQ_NEXT LIST_NEXT
#define STAILQ_FOREACH LIST_FOREACH
#define STAILQ_INSERT_HEAD(head, element, link)                                                    \
    do {                                                                                           \
        if (((element)->link.next = (head)->first) == NULL)                                        \
            (head)->end = &(element)->link.next;                                                   \
        (head)->first = (element);                                                                 \
    } while (0)
#define STAILQ_INSERT_TAIL(head, element, link)                                                    \
    do {                                                                                           \
        (element)->link.next = NULL;                                                               \
        *(head)->end = (element);                                                                  \
        (head)->end = &(element)->link.next;                                                       \
    } while (0)
#define STAILQ_REMOVE_HEAD(head, link)                                                             \
    do {                                                                                           \
        if (((head)->first = (head)->first->link.next) == NULL)                                    \
            (head)->end = &(head)->first;                                                          \
    } while (0)
#define STAILQ_CONCAT(head, more)                                                                  \
    do {                                                                                           \
        if ((more)->first != NULL) {                                                               \
            *(head)->end = (more)->first;                                                          \
            (head)->end = (more)->end;                                                             \
            STAILQ_INIT(more);                                                                     \
        }                                                                                          \
    } while (0)

#define TAILQ_HEAD STAILQ_HEAD
#define TAILQ_HEAD_INITIALIZER STAILQ_HEAD_INITIALIZER
#define TAILQ_ENTRY LIST_ENTRY
#define TAILQ_INIT STAILQ_INIT
#define TAILQ_FIRST LIST_FIRST
#define TAILQ_EMPTY LIST_EMPTY
#define TAILQ_NEXT LIST_NEXT
#define TAILQ_FOREACH LIST_FOREACH
#define TAILQ_INSERT_HEAD(head, element, link)                                                     \
    do {                                                                                           \
        if ((head)->first == NULL)                                                                 \
            (head)->end = &(element)->link.next;                                                   \
        LIST_INSERT_HEAD(head, element, link);                                                     \
    } while (0)
#define TAILQ_INSERT_TAIL(head, element, link)                                                     \
    do {                                                                                           \
        (element)->link.to_me = (head)->end;                                                       \
        STAILQ_INSERT_TAIL(head, element, link);                                                   \
    } while (0)
#define TAILQ_CONCAT(head, more, link)                                                             \
    do {                                                                                           \
        if ((more)->first != NULL)                                                                 \
            (more)->first->link.to_me = (head)->end;                                               \
        STAILQ_CONCAT(head, more);                                                                 \
    } while (0)
#define TAILQ_REMOVE(head, element, link)                                                          \
    do {                                                                                           \
        if ((element)->link.next == NULL)                                                          \
            (head)->end = (element)->link.to_me;                                                   \
        LIST_REMOVE(element, link);                                                                \
    } while (0)

#endif
#endif
