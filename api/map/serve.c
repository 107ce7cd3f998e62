/* Programs that serve as another's workers. */
#include "base/error.h"
#include "keeper/keeper.h"
#include "map/plan.h"
#include "settings/log.h"

#include <stdlib.h>

/* `*transport` is the keeper's if a launcher started this process, or else that of the first
 * listed backend which says that it is its worker. */
static int find_employer(const plait_transport **transport)
{
    static const plait_transport launched = {.serve = pl_keeper_serve};
    *transport = pl_keeper_is_worker() ? &launched : NULL;
    if (*transport != NULL)
        return PLAIT_OK;
    const pl_plan *plan = pl_plan_of(pl_scope_current());
    if (plan == NULL)
        return plait_last_error()->code;
    for (size_t i = 0; *transport == NULL && i < plan->backends.count; i++) {
        const plait_transport *listed = &plan->backends.plugins[i]->transport;
        if (listed->is_worker != NULL && listed->serve != NULL && listed->is_worker())
            *transport = listed;
    }
    return PLAIT_OK;
}

/* A transport may clear what told it so, lest the programs that items start take it for theirs. */
static atomic_bool has_served;

int plait_is_worker(void)
{
    if (has_served)
        return 1;
    const plait_transport *transport = NULL;
    find_employer(&transport);
    return transport != NULL;
}

int plait_serve(void)
{
    const plait_transport *transport = NULL;
    int code = find_employer(&transport);
    if (transport != NULL)
        has_served = true;
    if (code == PLAIT_OK)
        code = transport != NULL
                   ? transport->serve()
                   : pl_fail(PLAIT_ESTATE, "plait_serve: this process was not started as a worker; "
                                           "ask plait_is_worker first");
    if (code == PLAIT_OK)
        return EXIT_SUCCESS;
    pl_log(PLAIT_LOG_ERROR, "%s", plait_last_error()->message);
    return EXIT_FAILURE;
}
