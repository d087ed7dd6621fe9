#include "fleet/wishes.h"

#include "base/text.h"
#include "fleet/decoder.h"

struct fleet_wishes fleet_read_wishes(struct arena *arena, const json_t *pod)
{
    const char *class_name = fleet_annotation(pod, FLEET_CLASS);
    AUTO_FREE char *printable = class_name ? text_printable(class_name, 253) : NULL;
    struct fleet_wishes wishes = {.class_name = arena_strdup(arena, printable)};

    fleet_read_recipe(arena, pod, &wishes);
    return wishes;
}

struct fleet_wishes fleet_copy_wishes(struct arena *arena, struct fleet_wishes wishes)
{
    wishes.class_name = arena_strdup(arena, wishes.class_name);
    wishes.recipe = arena_strdup(arena, wishes.recipe);
    return wishes;
}

struct fleet_wishes fleet_wishes_of(const struct fleet_workload *workload)
{
    return (struct fleet_wishes){workload->class_name, workload->classes_differ, workload->recipe,
                                 workload->fleeting_folder};
}

void fleet_add_wishes(struct fleet_wishes *all, struct fleet_wishes more)
{
    all->classes_differ |=
        all->class_name && more.class_name && !text_equal(all->class_name, more.class_name);
    all->class_name = all->class_name ?: more.class_name;
    all->recipe = all->recipe ?: more.recipe;
    all->fleeting_folder = all->fleeting_folder ?: more.fleeting_folder;
}

void fleet_set_wishes(struct fleet_workload *workload, struct fleet_wishes wishes)
{
    wishes = fleet_copy_wishes(&workload->object.arena, wishes);
    workload->class_name = wishes.class_name;
    workload->classes_differ = wishes.classes_differ;
    workload->recipe = wishes.recipe;
    workload->declares_checkpoint = wishes.recipe;
    workload->fleeting_folder = wishes.fleeting_folder;
}

static bool are_equal(struct fleet_wishes a, struct fleet_wishes b)
{
    return text_equal(a.class_name, b.class_name) && a.classes_differ == b.classes_differ &&
           text_equal(a.recipe, b.recipe) && a.fleeting_folder == b.fleeting_folder;
}

bool fleet_follow_pods(const struct fleet_work *work)
{
    struct fleet_workload *workload = work->workload;
    const struct fleet_group *groups[] = {work->named, work->owned};
    struct fleet_wishes wishes = {0};
    bool any = false;

    if (!workload || !workload->made_for_pods)
        return false;
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        for (const struct fleet_pod *pod = groups[i] ? groups[i]->pods : NULL; pod;
             pod = pod->group_next)
            if (!pod->ended && !pod->object.deleted_by &&
                text_equal(pod->object.ns, workload->object.ns)) {
                fleet_add_wishes(&wishes, pod->wishes);
                any = true;
            }

    bool came_or_went = workload->lacks_pods == any;
    workload->lacks_pods = !any;
    if (!any || are_equal(wishes, fleet_wishes_of(workload)))
        return came_or_went;
    fleet_set_wishes(workload, wishes);
    return true;
}
