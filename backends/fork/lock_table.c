#include "lock_table.h"

#include "common/hash.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SHORT_SLOTS 16384U
#define SHORT_ROOM 256U
#define LONG_SLOTS 1024U
#define SLOTS (SHORT_SLOTS + LONG_SLOTS)
#define BUCKETS 32768U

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
    bool changing;     /* if one who gets the mutex finds it set, the chains may be broken */
    uint32_t hands[2]; /* how many slots were offered, to short names and to long ones */
    uint32_t buckets[BUCKETS]; /* chains by hash. A link is an index plus 1, or 0 at the end. */
    uint32_t links[SLOTS];
    uint32_t hashes[SLOTS];
    lock_slot slots[SLOTS];
    char short_names[SHORT_SLOTS][SHORT_ROOM];
    char long_names[LONG_SLOTS][PLAIT_LOCK_NAME_MAX];
} lock_table;

/* A name's hash, and the slots that it may have. */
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

static void link_slot(uint32_t index)
{
    uint32_t *bucket = &table->buckets[table->hashes[index] % BUCKETS];
    table->links[index] = *bucket;
    *bucket = index + 1;
}

static void unlink_slot(uint32_t index)
{
    uint32_t *link = &table->buckets[table->hashes[index] % BUCKETS];
    while (*link != index + 1)
        link = &table->links[*link - 1];
    *link = table->links[index];
}

static void relink_all(void)
{
    memset(table->buckets, 0, sizeof table->buckets);
    for (uint32_t index = 0; index < SLOTS; index++)
        if (table->hashes[index] >= LEAST_HASH)
            link_slot(index);
}

/* SLOTS if it has none. */
static uint32_t look_up(const char *name, uint32_t hash)
{
    uint32_t link = table->buckets[hash % BUCKETS];
    while (link != 0 && (table->hashes[link - 1] != hash || strcmp(name_at(link - 1), name) != 0))
        link = table->links[link - 1];
    return link != 0 ? link - 1 : SLOTS;
}

/* No lock has such a name, since one with a slash is an absolute path. */
typedef struct seat_name {
    char text[32];
} seat_name;

static seat_name name_of_seat(const lock_slot *slot, unsigned seat)
{
    seat_name name;
    snprintf(name.text, sizeof name.text, "%u/%u", (unsigned)(slot - table->slots), seat);
    return name;
}

static bool has_readers(const lock_slot *slot)
{
    for (unsigned seat = 0; seat < slot->seats; seat++) {
        const seat_name name = name_of_seat(slot, seat);
        const uint32_t index = look_up(name.text, probe_for(name.text).hash);
        if (index == SLOTS)
            continue;
        if (!lock_robust(&table->slots[index].mutex, 0))
            return true;
        pthread_mutex_unlock(&table->slots[index].mutex);
    }
    return false;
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
    if (has_readers(slot)) {
        pthread_mutex_unlock(&slot->mutex);
        return false;
    }
    if (slot->token > table->floor)
        table->floor = slot->token;
    slot->token = table->floor;
    if (table->hashes[index] >= LEAST_HASH)
        unlink_slot(index);
    table->hashes[index] = NAMELESS;
    slot->seats = 0;
    slot->seat_id = 0;
    slot->barred = false;
    atomic_store(&slot->holder, 0);
    pthread_mutex_unlock(&slot->mutex);
    return true;
}

/* Slots are offered in turn, so a new name costs the same however many came before. One that
 * remembers a dead holder is the last to go. SLOTS if all are held. */
static uint32_t allot(const probe *p)
{
    uint32_t *hand = &table->hands[p->first != 0];
    for (uint32_t step = 0; step < 2 * p->count; step++) {
        const uint32_t index = p->first + (*hand)++ % p->count;
        lock_slot *slot = &table->slots[index];
        if (table->hashes[index] == NEVER_USED) {
            pl_mutex_init_robust(&slot->mutex);
            slot->token = table->floor;
            next_generation(slot);
            return index;
        }
        if ((step >= p->count || atomic_load(&slot->holder) == 0) && vacate(index))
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
    uint32_t index = look_up(name, p.hash);
    if (index == SLOTS && add) {
        if ((index = allot(&p)) == SLOTS)
            return host->fail(PLAIT_ELIMIT,
                              "lock \"%s\" has no room: %u workers' locks with such names are held "
                              "already; hash the names onto fewer locks",
                              name, p.count);
        memcpy(name_at(index), name, strlen(name) + 1);
        /* The hash publishes the slot, and we may die before that. */
        atomic_signal_fence(memory_order_seq_cst);
        table->hashes[index] = p.hash;
        link_slot(index);
    }
    *place = index != SLOTS ? place_of(index) : 0;
    return PLAIT_OK;
}

int lock_table_find(const char *name, bool add, lock_place *place)
{
    *place = 0;
    if (!lock_robust(&table->mutex, TABLE_TIMEOUT))
        return PLAIT_ETIMEOUT;
    if (table->changing)
        relink_all();
    table->changing = true;
    atomic_signal_fence(memory_order_seq_cst);
    const int code = find(name, add, place);
    atomic_signal_fence(memory_order_seq_cst);
    table->changing = false;
    pthread_mutex_unlock(&table->mutex);
    return code;
}

int lock_table_find_seat(const lock_slot *slot, unsigned seat, bool add, lock_place *place)
{
    return lock_table_find(name_of_seat(slot, seat).text, add, place);
}
