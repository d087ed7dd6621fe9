/* Settings of Kueue under which it evicts, deletes or holds back work whatever reclaimd decides. */
#include "base/compare.h"
#include "base/yaml_json.h"
#include "cli/change.h"
#include "cli/doctor/doctor.h"
#include "fleet/kueue_config.h"

#define PREEMPTION_CONFIG "kueue.x-k8s.io/preemption-config-name"
#define MULTIKUEUE_ORIGIN "kueue.x-k8s.io/multikueue-origin"

/* From this minor version on, waitForPodsReady needs no key. */
#define KUEUE_WAITS_FOR_PODS 19
#define DEFAULT_TIMEOUT_MS (30 * MINUTE_MS)

static duration_ms read_timeout(const json_t *settings, const char *key)
{
    duration_ms timeout = 0;

    return duration_parse(jsonx_string(settings, key) ?: "", &timeout, &(struct error){0}) ? timeout
                                                                                           : 0;
}

/* Only the older form of the file has `enable`. */
static bool is_enabled(const json_t *config, const json_t *settings)
{
    bool is_old = text_ends_with(jsonx_string(config, "apiVersion") ?: "", "v1beta1");

    return json_is_object(settings) && jsonx_bool(settings, "enable", !is_old);
}

static void read_fair_sharing(struct cli_kueue *kueue, const json_t *config)
{
    const json_t *settings = jsonx_at(config, "fairSharing");
    const json_t *strategies = jsonx_at(settings, "preemptionStrategies");

    kueue->shares_fairly = is_enabled(config, settings);
    kueue->takes_by_initial_share = !json_array_size(strategies);
    JSON_EACH(strategy, strategies)
        kueue->takes_by_initial_share |=
            text_equal(json_string_value(strategy), "LessThanInitialShare");
}

static void read_wait_for_pods(struct cli_kueue *kueue, const json_t *config)
{
    const json_t *settings = jsonx_at(config, "waitForPodsReady");
    bool is_set = is_enabled(config, settings);
    bool is_default = kueue->minor < 0 || kueue->minor >= KUEUE_WAITS_FOR_PODS;

    kueue->ready_within = TIME_NEVER;
    if (jsonx_bool(config, "featureGates.DisableWaitForPodsReady", kueue->never_waits) ||
        !(is_set || is_default))
        return;
    if (!is_set)
        settings = NULL;
    kueue->ready_within = LESSER(read_timeout(settings, "timeout") ?: DEFAULT_TIMEOUT_MS,
                                 read_timeout(settings, "recoveryTimeout") ?: TIME_NEVER);
    kueue->blocks_admission = jsonx_bool(settings, "blockAdmission", false);
}

static void on_queue(void *context, json_t *queue)
{
    struct cli_doctor *doctor = context;

    json_object_set(doctor->kueue.queues, jsonx_string(queue, "metadata.name"), queue);
}

static void on_dispatched(void *context, json_t *workload)
{
    struct cli_doctor *doctor = context;
    const struct fleet *fleet = doctor->session->fleet;
    const struct fleet_work *work = fleet_work(fleet, jsonx_string(workload, "metadata.uid"));

    if (work)
        json_object_set_new(doctor->kueue.workers, fleet_queue_name(fleet, work), json_true());
}

bool cli_read_kueue_settings(struct cli_doctor *doctor)
{
    struct cli_session *session = doctor->session;
    const struct fleet_kueue_config *found = fleet_kueue_config(session->fleet);
    json_auto_t *config =
        found ? yamlx_load(found->text, strlen(found->text), &(struct error){0}) : NULL;
    const struct kube_listing listing = {&control_kinds[FLEET_QUEUE].kube, NULL, NULL, on_queue,
                                         doctor};

    read_wait_for_pods(&doctor->kueue, config);
    read_fair_sharing(&doctor->kueue, config);
    return kube_list_blocking(session->client, &listing, &session->error) == KUBE_OK;
}

void cli_find_kueue_workers(struct cli_doctor *doctor)
{
    const struct kube_listing listing = {&control_kinds[FLEET_WORKLOAD].kube, NULL,
                                         MULTIKUEUE_ORIGIN, on_dispatched, doctor};

    if (kube_list_blocking(doctor->session->client, &listing, &doctor->session->error) != KUBE_OK)
        cli_not_checked(doctor, listing.kind->plural);
}

static void check_wait_for_pods(struct cli_doctor *doctor, const struct fleet_queue *queue,
                                const char *subject)
{
    cli_classes classes = cli_classes_of(doctor, queue);
    duration_ms longest = 0;

    LIST_EACH(class, &classes)
        if ((*class)->promises)
            longest = GREATER(longest, (*class)->promise.start_within);
    if (longest > doctor->kueue.ready_within)
        CLI_FOUND(
            doctor, CLI_WARNING, "WaitForPodsReady", subject,
            CLI_SAY(doctor->session,
                    "its work may wait longer for nodes under its promise than the %s after which "
                    "Kueue's waitForPodsReady evicts it, without notice",
                    duration_format(doctor->kueue.ready_within).text),
            "in Kueue's configuration, give waitForPodsReady a timeout, and any recoveryTimeout, "
            "of "
            "at least the longest startWithin");
    if (longest && doctor->kueue.blocks_admission)
        CLI_FOUND(doctor, CLI_WARNING, "AdmissionBlocked", subject,
                  "Kueue admits none of its promised work while any tenant's pods are not ready",
                  "in Kueue's configuration, set waitForPodsReady.blockAdmission to false");
}

void cli_check_kueue_settings(struct cli_doctor *doctor)
{
    LIST_EACH(queue, &doctor->scope->queues) {
        const char *name = (*queue)->object.name,
                   *subject = cli_subject(doctor->session, &(*queue)->object);

        if (json_object_get(doctor->kueue.workers, name))
            CLI_FOUND(doctor, CLI_PROBLEM, "MultiKueueWorker", subject,
                      "it runs work for a MultiKueue manager, which deletes a Workload and its job "
                      "when their spec changes here; so a hold would be a deletion",
                      "give that work a queue in a cohort that has no policy");
        if (*(jsonx_annotation(json_object_get(doctor->kueue.queues, name), PREEMPTION_CONFIG)
                  ?: ""))
            CLI_FOUND(
                doctor, CLI_PROBLEM, "PreemptionConfig", subject,
                "it names a PreemptionConfig, by which Kueue may evict without notice whatever "
                "its spec.preemption says",
                "remove its annotation " PREEMPTION_CONFIG);
        if (doctor->policy)
            check_wait_for_pods(doctor, *queue, subject);
    }
}
