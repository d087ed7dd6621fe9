#include "fleet/kueue_message.h"
#include "unit.h"

#define ASSIGNING "couldn't assign flavors to pod set main: "

static const struct {
    const char *words, *plain;
} messages[] = {
    {ASSIGNING "insufficient unused quota for nvidia.com/gpu in flavor rival-h100, 3 more needed",
     "too little quota of nvidia.com/gpu is free (3 more needed)"},
    {ASSIGNING "insufficient quota for cpu in flavor rival, previously considered podsets requests "
               "(0) + current podset request (32) > maximum capacity (8)",
     "it asks for more cpu than its queue could ever be given"},
    {ASSIGNING "topology \"rival\" allows to fit only 1 out of 2 pod(s). Total nodes: 3; excluded: "
               "taint \"dedicated=rival:NoSchedule\": 1",
     "the topology has room for only 1 of its 2 pods"},
    {ASSIGNING "flavor rival doesn't match node affinity, untolerated taint {for rival NoSchedule "
               "<nil>} in flavor rival",
     "it does not tolerate a flavor's taint; its node selector or affinity rules out a flavor"},
    {"Preempted to accommodate a workload (UID: 1, JobUID: 2) due to reclamation within the "
     "cohort; preemptor path: /fleet/rival; preemptee path: /fleet/own",
     "it was preempted"},
    {"resources validation failed: spec.podSets[0]: Invalid value",
     "resources validation failed: spec.podSets[0]: Invalid value"},
    {ASSIGNING "topology \"rival\" doesn't allow to fit; 1/2 slice(s) fit on level rack",
     "the topology has no room for it"},
    {"spec.podSets[0].template.spec.resourceClaims[0]: Not found",
     "spec.podSets[0].template.spec.resourceClaims[0]: Not found"},
    {"Some other check has given the nodes to rival", NULL},
    {"insufficient unused quota for ", NULL},
    {"", NULL},
    {NULL, NULL},
};

TEST_EACH(kueues_words_are_restated_with_no_name_of_another_tenant, COUNT_OF(messages))
{
    CLEANUP(arena_clear) struct arena arena = {0};

    ck_assert_pstr_eq(kueue_message_restate(&arena, kueue_message_read(messages[round].words)),
                      messages[round].plain);
}
