/* remote.url: any text parses or is refused, and what is shown of it names the same server. */
#include "backends/remote/url.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    remote_url url;
    if (text != NULL && remote_url_parse(&url, text) == NULL) {
        if ((url.port == 0) != (url.path[0] == '/') || (url.port == 0) != (url.host[0] == '\0'))
            abort();
        remote_url shown;
        if (remote_url_parse(&shown, url.shown) != NULL || strcmp(shown.shown, url.shown) != 0 ||
            shown.database != url.database || shown.user[0] != '\0' || shown.password[0] != '\0')
            abort();
    }
    free(text);
    return 0;
}
