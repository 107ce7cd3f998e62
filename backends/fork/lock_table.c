#include "lock_table.h"

#include "common/hash.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define SHORT_SLOTS 16384U
#define SHORT_ROOM 256U
#define LONG_SLOTS 1024U
#define SLOTS (SHORT_SLOTS + LONG_SLOTS)

/* Only a stopped process keeps the table for long. */
#define TABLE_TIMEOUT 0.5

/* Values of `hashes`; a name's hash is above these. */
enum { NEVER_USED, NAMELESS, LEAST_HASH };

/* Pages that are never touched cost nothing. */
typedef struct lock_table {
    pthread_mutex_t mutex; /* guards all but the slots */
    uint64_t floor;        /* no name that lost its slot had a higher token */
    ino_t pid_namespace;   /* of the process that made the table */
    atomic_bool must_poll;
    uint32_t hashes[SLOTS];
    lock_slot slots[SLOTS];
    char short_names[SHORT_SLOTS][SHORT_ROOM];
    char long_names[LONG_SLOTS][PLAIT_LOCK_NAME_MAX];
} lock_table;

/* The slots that a name may have, in the order in which it tries them. */
typedef struct probe {
    uint32_t hash;
    uint32_t first;
    uint32_t count;
} probe;

lock_slot *lock_slots;

static const plait_host *host;
static lock_table *table;

static ino_t pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

void lock_table_join(void)
{
    if (pid_namespace() != table->pid_namespace)
        table->must_poll = true;
}

bool lock_table_may_block(void)
{
    return !table->must_poll;
}

bool lock_table_init(const plait_host *given)
{
    host = given;
    void *memory = NULL;
    int fresh = 0;
    if (host->keeper->memory("fork", sizeof *table, &memory, &fresh) != PLAIT_OK)
        return false;
    table = memory;
    if (fresh) {
        table->pid_namespace = pid_namespace();
        pl_mutex_init_robust(&table->mutex);
    }
    lock_slots = table->slots;
    return true;
}

static char *name_at(uint32_t index)
{
    return index < SHORT_SLOTS ? table->short_names[index] : table->long_names[index - SHORT_SLOTS];
}

static probe probe_for(const char *name)
{
    const size_t size = strlen(name);
    uint32_t hash = (uint32_t)pl_hash(0, name, size);
    hash += hash < LEAST_HASH ? LEAST_HASH : 0U;
    return size < SHORT_ROOM ? (probe){hash, 0, SHORT_SLOTS}
                             : (probe){hash, SHORT_SLOTS, LONG_SLOTS};
}

/* Counts are powers of two. */
static uint32_t index_at(const probe *p, uint32_t step)
{
    return p->first + ((p->hash + step) & (p->count - 1));
}

static void next_generation(lock_slot *slot)
{
    if (atomic_fetch_add(&slot->generation, 1) == UINT32_MAX)
        atomic_fetch_add(&slot->generation, 1);
}

/* The generation changes first. So whoever gets the mutex after us, or fails to because of us,
 * looks the name up again; one that holds it already keeps both slot and name. */
static bool vacate(uint32_t index)
{
    lock_slot *slot = &table->slots[index];
    next_generation(slot);
    if (!lock_robust(&slot->mutex, 0))
        return false;
    if (slot->token > table->floor)
        table->floor = slot->token;
    slot->token = table->floor;
    table->hashes[index] = NAMELESS;
    atomic_store(&slot->holder, 0);
    pthread_mutex_unlock(&slot->mutex);
    return true;
}

/* A slot that remembers a dead holder is the last to go. SLOTS if all are held. */
static uint32_t reuse(const probe *p)
{
    for (int any = 0; any <= 1; any++)
        for (uint32_t step = 0; step < p->count; step++) {
            const uint32_t index = index_at(p, step);
            if ((any || atomic_load(&table->slots[index].holder) == 0) && vacate(index))
                return index;
        }
    return SLOTS;
}

static lock_place place_of(uint32_t index)
{
    return (lock_place)index << 32 | atomic_load(&table->slots[index].generation);
}

static int find(const char *name, bool add, lock_place *place)
{
    const probe p = probe_for(name);
    uint32_t index = SLOTS;
    for (uint32_t step = 0; step < p.count && index == SLOTS; step++) {
        const uint32_t at = index_at(&p, step);
        if (table->hashes[at] == NEVER_USED) {
            index = at;
        } else if (table->hashes[at] == p.hash && strcmp(name_at(at), name) == 0) {
            *place = place_of(at);
            return PLAIT_OK;
        }
    }
    if (!add)
        return PLAIT_OK;
    if (index != SLOTS) {
        pl_mutex_init_robust(&table->slots[index].mutex);
        next_generation(&table->slots[index]);
    } else if ((index = reuse(&p)) == SLOTS) {
        return host->fail(PLAIT_ELIMIT,
                          "lock \"%s\" has no room: %u workers' locks with such names are held "
                          "already; hash the names onto fewer locks",
                          name, p.count);
    }
    memcpy(name_at(index), name, strlen(name) + 1);
    /* The hash publishes the slot, and we may die before that. */
    atomic_signal_fence(memory_order_seq_cst);
    table->hashes[index] = p.hash;
    *place = place_of(index);
    return PLAIT_OK;
}

int lock_table_find(const char *name, bool add, lock_place *place)
{
    *place = 0;
    if (!lock_robust(&table->mutex, TABLE_TIMEOUT))
        return PLAIT_ETIMEOUT;
    const int code = find(name, add, place);
    pthread_mutex_unlock(&table->mutex);
    return code;
}
