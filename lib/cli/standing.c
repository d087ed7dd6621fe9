#include "cli/standing.h"

#include "base/text.h"
#include "fleet/kueue_message.h"

#define STANDING(...) ((struct cli_standing){.state = __VA_ARGS__})

const char *cli_state_name(enum cli_state state)
{
    static const char *const names[] = {
        [CLI_WAITING] = "Waiting",          [CLI_HELD] = "Held",
        [CLI_ADMITTED] = "Admitted",        [CLI_RUNNING] = "Running",
        [CLI_UNDER_NOTICE] = "UnderNotice", [CLI_FINISHED] = "Finished",
        [CLI_DELETED] = "Deleted",
    };

    return names[state];
}

const struct fleet_reclaim_receipt *cli_pending_recall(const struct fleet_work *work)
{
    LIST_EACH(recall, &work->recalls)
        if ((*recall)->record.phase < PHASE_EVICTED &&
            (*recall)->record.subject.mode == MODE_ENFORCE)
            return *recall;
    return NULL;
}

static struct cli_standing by_receipt(const struct start_receipt *start)
{
    static const char *const admitted[] = {"Placing", "Launching"};
    static const char *const held[] = {"Recalled", "BehindClaim", "StandingAside"};
    const char *reason = start->reason;

    if (text_equal(reason, "Running"))
        return STANDING(CLI_RUNNING);
    if (text_equal(reason, "Finished"))
        return STANDING(CLI_FINISHED);
    if (text_equal(reason, "Deleted"))
        return STANDING(CLI_DELETED);
    if (start->quota.decision == DECISION_HELD && text_equal(reason, start->quota.reason))
        return STANDING(CLI_HELD, reason, start->message, start->quota.remedy);
    if (text_index(reason, held, COUNT_OF(held)) >= 0)
        return STANDING(CLI_HELD, reason, start->message);
    return STANDING(text_index(reason, admitted, COUNT_OF(admitted)) >= 0 ? CLI_ADMITTED
                                                                          : CLI_WAITING,
                    reason, start->message);
}

static struct cli_standing by_kueue(const struct fleet_workload *workload, struct arena *arena)
{
    if (workload->reserved_in && workload->evicted)
        return STANDING(CLI_WAITING, "Evicting", "it is being evicted");
    if (workload->admitted)
        return STANDING(CLI_ADMITTED, NULL, "Kueue has admitted it");
    if (workload->reserved_in)
        return STANDING(CLI_WAITING, "Admitting",
                        workload->answer == FLEET_ASKED
                            ? "it has quota, and waits for reclaimd to answer its check"
                            : "it has quota, and waits for its admission checks");
    if (workload->bar == FLEET_ADMISSION_GATED)
        return STANDING(CLI_WAITING, "AdmissionGated",
                        "its job has the annotation kueue.x-k8s.io/admission-gated-by");
    if (!workload->pending.text)
        return STANDING(CLI_WAITING, "Queued", "Kueue has not tried to admit it yet");

    const char *restated = kueue_message_restate(arena, workload->pending);
    return STANDING(CLI_WAITING, "Queued",
                    restated
                        ? arena_printf(arena, "Kueue says: %s", restated)
                        : "Kueue has not admitted it, and says why in its Workload's conditions");
}

/* A receipt that tells another story than the Workload is behind. */
static bool agrees(const struct start_receipt *start, enum cli_state recorded,
                   const struct fleet_workload *workload)
{
    bool admitted = workload->admitted && !workload->evicted;

    if (recorded == CLI_RUNNING || recorded == CLI_ADMITTED)
        return admitted;
    /* Admitted work may wait for nodes to be cleared, for its first pods or for later ones. */
    const struct receipt_run *run = LIST_LAST(&start->runs);
    bool runs = run && run->started_at && !run->ended_at;
    return recorded == CLI_WAITING &&
           (!workload->reserved_in || (admitted && (runs || start->stage == STAGE_ADMITTED)));
}

static struct cli_standing apart_from_notice(const struct fleet_work *work, bool sees_workloads,
                                             struct arena *arena)
{
    const struct fleet_workload *workload = work->workload;
    struct cli_standing recorded = work->start
                                       ? by_receipt(&work->start->record)
                                       : STANDING(CLI_WAITING, "Unknown", "it has no StartReceipt");

    if (!workload)
        return sees_workloads && recorded.state != CLI_FINISHED ? STANDING(CLI_DELETED) : recorded;
    if (workload->cut == FLEET_ON_HOLD)
        return STANDING(CLI_WAITING, "OnHold", "it asks for no pods, so Kueue has it on hold");
    if (workload->cut)
        return STANDING(CLI_DELETED);
    if (workload->finished)
        return STANDING(CLI_FINISHED, workload->failed ? "Failed" : "Succeeded");
    if (!workload->active && workload->hold.reason)
        return STANDING(CLI_HELD, workload->hold.reason, workload->hold.message,
                        workload->hold.until);
    if (!workload->active)
        return STANDING(CLI_WAITING, "Deactivated", "it was deactivated, and not by reclaimd");
    return work->start && agrees(&work->start->record, recorded.state, workload)
               ? recorded
               : by_kueue(workload, arena);
}

struct cli_standing cli_standing_of(const struct fleet_work *work, bool sees_workloads,
                                    struct arena *arena)
{
    struct cli_standing standing = apart_from_notice(work, sees_workloads, arena);
    const struct fleet_reclaim_receipt *recall = cli_pending_recall(work);

    if (!recall || (standing.state != CLI_RUNNING && standing.state != CLI_ADMITTED))
        return standing;
    if (recall->record.phase == PHASE_PLANNED)
        return STANDING(standing.state, "RecallPlanned", recall->record.message);
    return STANDING(CLI_UNDER_NOTICE, NULL, recall->record.message, NULL, recall->record.evict_at);
}
