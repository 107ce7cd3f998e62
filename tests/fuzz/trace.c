/* Traces come from other processes, and the files that they name may be anything. */
#include "trace/trace.h"
#include "common/buffer.h"
#include "trace/file.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_trace(const uint8_t *data, size_t size)
{
    char *text = pl_trace_format((plait_bytes){data, size});
    for (const char *line = text; line != NULL && *line != '\0';) {
        const size_t length = strcspn(line, "\n");
        if (line[length] != '\n' || pl_printable_prefix(line, length) != length)
            abort();
        line += length + 1;
    }
    free(text);
}

static void read_as_object(const uint8_t *data, size_t size)
{
    const pl_elf elf = {malloc(size), size};
    if (elf.data == NULL)
        return;
    memcpy(elf.data, data, size);
    const char *name = pl_elf_function(&elf, 1);
    if (name != NULL && name + strlen(name) >= elf.data + size)
        abort();
    free(elf.data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Without a slash, a trace names no file outside the working directory. */
    if (size > 0 && memchr(data, '/', size) == NULL)
        read_as_trace(data, size);
    if (size >= sizeof(ElfW(Ehdr)))
        read_as_object(data, size);
    return 0;
}
