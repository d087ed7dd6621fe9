#include "cli/leader.h"

#include "kube/lease.h"

struct cli_leader cli_find_leader(struct cli_session *session)
{
    json_auto_t *lease = NULL;
    enum kube_outcome outcome =
        cli_get(session, &kube_lease_kind, session->own_ns, "reclaimd", &lease);
    const char *holder = jsonx_string(lease, "spec.holderIdentity");
    duration_ms age = time_now() - jsonx_time(lease, "spec.renewTime");

    if (outcome != KUBE_OK && outcome != KUBE_NOT_FOUND)
        return (struct cli_leader){0};
    if (!holder || !*holder)
        return (struct cli_leader){
            true, NULL, CLI_SAY(session, "nobody holds the Lease %s/reclaimd", session->own_ns)};
    if (age / SECOND_MS < jsonx_integer(lease, "spec.leaseDurationSeconds", 0))
        return (struct cli_leader){true, arena_strdup(&session->arena, holder), NULL};
    return (struct cli_leader){true, NULL,
                               CLI_SAY(session,
                                       "%s last renewed the Lease %s ago, by this machine's clock",
                                       holder, duration_format(age - age % SECOND_MS).text)};
}
