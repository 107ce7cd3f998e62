/* Walks the stack. Nothing here allocates or locks: it runs in signal handlers and after fork. */
#include "trace/trace.h"

#include "common/image.h"
#include "trace/record.h"

#include <plait/trace.h>

#include <stdatomic.h>
#include <string.h>
#include <unwind.h>

typedef enum owner { USER, PLAIT, SYSTEM } owner;

typedef struct walk {
    unsigned char *out;
    volatile uint32_t *size;
    uintptr_t own_bias;
    bool in_handler;   /* the interrupted frame is yet to come */
    bool left_own;     /* a frame that is not Plait's was seen */
    bool passed_plait; /* ... and after it, one that is */
    bool closed;       /* the walk ended before the stack did */
    unsigned frames;
    unsigned object_count;
    uintptr_t objects[PL_TRACE_OBJECTS];
} walk;

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* libplait.a shares its image with the user's code, so api/builtin.mk gives it a section. */
extern const char own_start[] __asm__("__start_plait_text")
    __attribute__((weak, visibility("hidden")));
extern const char own_stop[] __asm__("__stop_plait_text")
    __attribute__((weak, visibility("hidden")));

static owner owner_of(const walk *state, const pl_image *image, uintptr_t address)
{
    if (image->bias == state->own_bias)
        return own_start == NULL ||
                       (address >= (uintptr_t)own_start && address < (uintptr_t)own_stop)
                   ? PLAIT
                   : USER;
    const char *slash = strrchr(image->path, '/');
    const char *name = slash != NULL ? slash + 1 : image->path;
    if (starts_with(name, "libplait-loop.so") ||
        (starts_with(name, "plait-") && strstr(name, ".so") != NULL))
        return PLAIT;
    return pl_image_is_system(image) ? SYSTEM : USER;
}

static const void *loaded_contents(const ElfW(Phdr) * segment, const void *context)
{
    const pl_image *image = context;
    return (const void *)(image->bias + segment->p_vaddr);
}

/* Room for a record, with a byte to spare for PL_TAG_MORE. */
static unsigned char *room(const walk *state, size_t size)
{
    return *state->size + size < PL_TRACE_MAX ? state->out + *state->size : NULL;
}

static void commit(const walk *state, const unsigned char *end)
{
    atomic_signal_fence(memory_order_release);
    *state->size = (uint32_t)(end - state->out);
}

/* The object's number, or -1 if there is no room for it. */
static int add_object(walk *state, const pl_image *image)
{
    for (unsigned i = 0; i < state->object_count; i++)
        if (state->objects[i] == image->bias)
            return (int)i;

    const pl_identity identity =
        pl_identify(image->segments, image->segment_count, loaded_contents, image);
    const size_t length = strlen(image->path);
    const size_t kept = length < UINT8_MAX ? length : UINT8_MAX; /* the end has the name */
    unsigned char *at = room(state, 4U + identity.size + kept);
    if (at == NULL || state->object_count == PL_TRACE_OBJECTS)
        return -1;
    *at++ = PL_TAG_OBJECT;
    *at++ = identity.strong;
    *at++ = identity.size;
    at = mempcpy(at, identity.bytes, identity.size);
    *at++ = (unsigned char)kept;
    commit(state, mempcpy(at, image->path + length - kept, kept));
    state->objects[state->object_count] = image->bias;
    return (int)state->object_count++;
}

static bool add_frame(walk *state, const pl_image *image, uintptr_t address)
{
    const int object = image != NULL ? add_object(state, image) : PL_NO_OBJECT;
    const uint64_t offset = address - (image != NULL ? image->bias : 0);
    unsigned char *at = room(state, 2 + sizeof offset);
    if (object < 0 || at == NULL || state->frames == PL_TRACE_FRAMES)
        return false;
    *at++ = PL_TAG_FRAME;
    *at++ = (unsigned char)object;
    for (unsigned shift = 0; shift < 64; shift += 8)
        *at++ = (unsigned char)(offset >> shift);
    commit(state, at);
    state->frames++;
    return true;
}

static _Unwind_Reason_Code step(struct _Unwind_Context *context, void *argument)
{
    walk *state = argument;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (address == 0)
        return _URC_END_OF_STACK;
    if (state->in_handler && interrupted == 0)
        return _URC_NO_REASON;
    state->in_handler = false;
    if (interrupted == 0)
        address--; /* from the return address back into the call */

    pl_image image;
    const bool known = pl_image_at(address, &image);
    const owner whose = known ? owner_of(state, &image, address) : USER;
    if (whose == PLAIT) {
        state->closed = state->frames > 0;
        state->passed_plait = state->left_own;
        return state->closed ? _URC_END_OF_STACK : _URC_NO_REASON;
    }
    state->left_own = true;
    if (whose == SYSTEM && state->frames == 0)
        return _URC_NO_REASON;
    if (add_frame(state, known ? &image : NULL, address))
        return _URC_NO_REASON;

    state->out[*state->size] = PL_TAG_MORE;
    commit(state, state->out + *state->size + 1);
    state->closed = true;
    return _URC_END_OF_STACK;
}

static void walk_stack(walk *state)
{
    *state->size = 0;
    pl_image own;
    if (!pl_image_at((uintptr_t)walk_stack, &own))
        return;
    state->own_bias = own.bias;
    _Unwind_Backtrace(step, state);
    /* An item's frames lie between Plait's. These were those of whoever started the worker. */
    if (state->passed_plait && !state->closed)
        *state->size = 0;
}

size_t pl_trace_capture(void *out)
{
    uint32_t size = 0;
    walk_stack(&(walk){.out = out, .size = &size});
    return size;
}

void pl_trace_capture_last(void *out, volatile uint32_t *size, bool in_handler)
{
    walk_stack(&(walk){.out = out, .size = size, .in_handler = in_handler, .left_own = in_handler});
}

void pl_trace_prepare(void)
{
    static atomic_bool prepared;
    if (atomic_load(&prepared))
        return;
    /* One walk binds the symbols, and sets up the unwinder's tables. */
    unsigned char trace[PL_TRACE_MAX];
    pl_trace_capture(trace);
    atomic_store(&prepared, true);
}

int plait_trace_start(int (*body)(void *), void *argument)
{
    /* Volatile, so that this frame is still there while `body` runs. */
    const volatile int value = body(argument);
    return value;
}
