#include "cli/inject/templates.h"

#include "base/text.h"
#include "fleet/job_kinds.h"

const char *cli_object_name(struct arena *arena, const struct cli_draft *object)
{
    const struct cli_draft *metadata = cli_draft_get(object, "metadata");
    const char *name = cli_draft_text(metadata, "name") ?: cli_draft_text(metadata, "generateName");

    return arena_printf(arena, "%s %s", cli_draft_text(object, "kind") ?: "an object",
                        name ?: "with no name");
}

bool cli_is_runtime(const struct cli_draft *object)
{
    return text_ends_with(cli_draft_text(object, "kind") ?: "", "TrainingRuntime");
}

/* What is known of a place from all that encloses it. */
struct place {
    struct cli_inject_target target;
    const char *role;
};

static struct place enter(struct place place, const struct cli_draft *draft)
{
    const struct fleet_job_kind *kind =
        fleet_job_kind(cli_draft_text(draft, "apiVersion"), cli_draft_text(draft, "kind"));
    const char *key = draft->key,
               *step = cli_draft_text(cli_draft_at(draft, "metadata.labels"), CLI_TRAINER_STEP);

    if (kind && *kind->container)
        place.target.usual = kind->container;
    if (!key)
        place.role = cli_draft_text(draft, "groupName") ?: cli_draft_text(draft, "name")
                     ?: cli_draft_text(cli_draft_get(draft, "metadata"), "name") ?: place.role;
    else if (!text_equal(key, "spec") && !text_equal(key, "template"))
        place.role = key;
    place.target.ray |= text_equal(key, "headGroupSpec") || text_equal(key, "workerGroupSpecs");
    place.target.is_trainer |= text_equal(step, "trainer");
    if (text_equal(key, "submitterPodTemplate"))
        place.target.bypassed = "it only submits the job";
    if (step && text_ends_with(step, "-initializer"))
        place.target.bypassed = "it only prepares for the training";
    return place;
}

static void add(struct arena *arena, cli_templates *found, struct place place,
                struct cli_draft *pod)
{
    place.target.pod = pod;
    place.target.role = place.role;
    ARENA_ADD(arena, found, place.target);
}

static void search(struct arena *arena, cli_templates *found, struct place outer,
                   struct cli_draft *draft)
{
    struct place place = enter(outer, draft);
    size_t before = found->count;

    if (cli_draft_at(draft, "spec.containers")) {
        add(arena, found, place, draft);
        return;
    }
    CLI_DRAFT_EACH(child, draft)
        if (child->children.count && !text_equal(child->key, "status"))
            search(arena, found, place, child);
    if (found->count == before && text_equal(draft->key, "template") &&
        !cli_draft_get(draft, "kind"))
        add(arena, found, place, draft);
}

cli_templates cli_find_templates(struct arena *arena, struct cli_draft *object)
{
    const char *name = cli_object_name(arena, object);
    struct cli_inject_target start = {.name = name, .in_runtime = cli_is_runtime(object)};
    cli_templates found = {0};

    if (start.in_runtime)
        start.usual = fleet_job_kind(CLI_TRAINER_GROUP, "TrainJob")->container;
    search(arena, &found, (struct place){.target = start}, object);
    LIST_EACH(target, &found)
        if (found.count > 1 && target->role)
            target->name = arena_printf(arena, "%s, %s", name, target->role);
    return found;
}
