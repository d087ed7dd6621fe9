#include "feed.h"

static const struct {
    const char *folder, *why;
} folders[] = {
    {"/data", NULL},
    {"/data/run-1/", NULL},
    {"/database", "no writable volume"},
    {"/data/cache/x", "dies with its pod"},
    {"/data/../tmp", "no plain absolute path"},
    {"data", "no plain absolute path"},
    {"/local", "stays behind on its node"},
    {"/input", "no writable volume"},
};

TEST_EACH(a_checkpoint_folder_lasts_only_on_a_volume_that_outlives_its_pod_and_node,
          COUNT_OF(folders))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    AUTO_FREE char *yaml =
        mem_printf("spec:\n"
                   "  podSets:\n"
                   "  - template:\n"
                   "      metadata: {annotations: {reclaimd.io/checkpoint-dir: '%s'}}\n"
                   "      spec:\n"
                   "        containers:\n"
                   "        - image: trainer:7\n"
                   "          volumeMounts:\n"
                   "          - {name: scratch, mountPath: /data/cache}\n"
                   "          - {name: claim, mountPath: /data/}\n"
                   "          - {name: claim, mountPath: /input, readOnly: true}\n"
                   "          - {name: host, mountPath: /local}\n"
                   "        volumes:\n"
                   "        - {name: claim, persistentVolumeClaim: {claimName: c}}\n"
                   "        - {name: scratch, emptyDir: {}}\n"
                   "        - {name: host, hostPath: {path: /mnt}}\n",
                   folders[round].folder);
    const struct fleet_workload *workload = feed(fleet, FLEET_WORKLOAD, "ns/w", yaml);

    ck_assert_str_eq(workload->recipe, "trainer:7");
    if (folders[round].why)
        assert_contains(workload->fleeting_folder, folders[round].why);
    else
        ck_assert_ptr_null(workload->fleeting_folder);
}

static const struct {
    const char *annotations, *recipe;
} savings[] = {
    {"reclaimd.io/save: job", "trainer:7"},
    {"reclaimd.io/save: auto", "trainer:7+auto"},
    {"reclaimd.io/save: Snapshot", "trainer:7+snapshot"},
    {"reclaimd.io/save: always", "trainer:7"},
    {"reclaimd.io/save: auto, reclaimd.io/recipe: llm", "llm"},
};

TEST_EACH(jobs_of_one_image_are_one_recipe_only_if_they_are_saved_alike, COUNT_OF(savings))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    AUTO_FREE char *yaml =
        mem_printf("spec:\n"
                   "  podSets:\n"
                   "  - template:\n"
                   "      metadata: {annotations: {reclaimd.io/checkpoint-dir: /data, %s}}\n"
                   "      spec: {containers: [{image: 'trainer:7'}]}\n",
                   savings[round].annotations);
    const struct fleet_workload *workload = feed(fleet, FLEET_WORKLOAD, "ns/w", yaml);

    ck_assert_str_eq(workload->recipe, savings[round].recipe);
}
