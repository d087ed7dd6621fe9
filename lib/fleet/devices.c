#include "fleet/devices.h"

#include "base/compare.h"
#include "base/text.h"
#include "fleet/kueue_config.h"
#include "fleet/requests.h"

#define MOST_CLASSES 64

static uint64_t bit_of(const struct fleet *fleet, const struct fleet_counted_class *class)
{
    ptrdiff_t index = class - fleet->counted_classes.items;

    return index < MOST_CLASSES ? UINT64_C(1) << index : 0;
}

static struct fleet_counted_class *class_named(const struct fleet *fleet, const char *name)
{
    LIST_EACH(class, &fleet->counted_classes)
        if (text_equal(class->name, name))
            return class;
    return NULL;
}

/* Of those that name one extended resource, the newest serves it, and then the first by name. */
static bool serves_its_resource(const struct fleet *fleet, const struct fleet_device_class *class)
{
    const struct fleet_object *own = &class->object;

    FLEET_EACH(device_class, other, fleet, FLEET_DEVICE_CLASS)
        if (text_equal(other->extended_resource, class->extended_resource) &&
            (other->object.created_at != own->created_at
                 ? other->object.created_at > own->created_at
                 : strcmp(other->object.name, own->name) < 0))
            return false;
    return true;
}

static void list_classes(struct fleet *fleet)
{
    const struct fleet_kueue_config *config = fleet_kueue_config(fleet);
    struct arena *arena = &fleet->counted_class_arena;

    arena_clear(arena);
    fleet->counted_classes.items = NULL;
    fleet->counted_classes.count = 0;
    if (config)
        LIST_EACH(mapping, &config->mappings)
            ARENA_ADD(arena, &fleet->counted_classes,
                      {.name = arena_strdup(arena, mapping->class_name),
                       .resource = arena_strdup(arena, mapping->resource),
                       .by_amount = mapping->by_amount});
    FLEET_EACH(device_class, class, fleet, FLEET_DEVICE_CLASS) {
        if (!class->extended_resource || !serves_its_resource(fleet, class))
            continue;
        struct fleet_counted_class *counted =
            class_named(fleet, class->object.name)
                ?: ARENA_ADD(arena, &fleet->counted_classes,
                             {.name = arena_strdup(arena, class->object.name)});
        counted->extended_resource = arena_strdup(arena, class->extended_resource);
    }
}

static enum cel_answer all_select(const receipt_texts *selectors, const struct fleet_device *device)
{
    enum cel_answer answer = CEL_YES;

    LIST_EACH(selector, selectors)
        answer = LESSER(answer, cel_selects(*selector, &device->facts));
    return answer;
}

static void classify(const struct fleet *fleet, struct fleet_device_slice *slice)
{
    slice->classified = true;
    slice->doubtful = 0;
    LIST_EACH(device, &slice->devices) {
        device->classes = 0;
        LIST_EACH(counted, &fleet->counted_classes) {
            const struct fleet_device_class *class =
                fleet_find(fleet, FLEET_DEVICE_CLASS, NULL, counted->name);
            enum cel_answer answer = class ? all_select(&class->selectors, device) : CEL_NO;

            device->classes |= answer == CEL_YES ? bit_of(fleet, counted) : 0;
            slice->doubtful |= answer == CEL_UNKNOWN ? bit_of(fleet, counted) : 0;
        }
    }
}

/* A part of a resource's devices would read as a shortage, so its classes stand or fall together.
 */
static void find_unplaced(struct fleet *fleet, uint64_t doubtful, uint64_t off_nodes)
{
    LIST_EACH(class, &fleet->counted_classes) {
        uint64_t bit = bit_of(fleet, class);

        class->unplaced = class->by_amount  ? "Kueue charges it by a counter or a capacity"
                          : doubtful & bit  ? "reclaimd cannot evaluate a selector of its class"
                          : off_nodes & bit ? "some of its devices belong to no one node"
                          : !bit            ? "there are more than 64 device classes to count"
                                            : NULL;
    }
    LIST_EACH(class, &fleet->counted_classes)
        LIST_EACH(other, &fleet->counted_classes)
            if (class->resource && text_equal(class->resource, other->resource))
                class->unplaced = class->unplaced ?: other->unplaced;
}

void fleet_classify_devices(struct fleet *fleet, bool classes_changed)
{
    uint64_t doubtful = 0, off_nodes = 0;

    if (classes_changed)
        list_classes(fleet);
    MAP_EACH(object, fleet->objects[FLEET_DEVICE_SLICE]) {
        struct fleet_device_slice *slice = (struct fleet_device_slice *)object;

        if (classes_changed || !slice->classified)
            classify(fleet, slice);
        doubtful |= slice->doubtful;
        LIST_EACH(device, &slice->devices)
            off_nodes |= slice->node ? 0 : device->classes;
    }
    find_unplaced(fleet, doubtful, off_nodes);
}

/* Adds devices of these classes to the list, once under each of their names. */
static void add_devices(const struct fleet *fleet, struct arena *arena, fleet_requests *list,
                        uint64_t classes, int64_t count)
{
    const char *names[2 * MOST_CLASSES];
    size_t known = 0;

    LIST_EACH(class, &fleet->counted_classes) {
        const char *own[] = {class->resource, class->extended_resource};

        if (class->unplaced || !(classes & bit_of(fleet, class)))
            continue;
        for (size_t i = 0; i < COUNT_OF(own); i++)
            if (own[i] && text_index(own[i], names, known) < 0)
                fleet_requests_add(arena, list, names[known++] = own[i], count * QUANTITY_UNIT);
    }
}

bool fleet_count_templates(const struct fleet *fleet, struct arena *arena, const char *ns,
                           const receipt_texts *templates, fleet_requests *requests,
                           fleet_requests *charge)
{
    bool known = true;

    LIST_EACH(name, templates) {
        const struct fleet_device_template *template =
            fleet_find(fleet, FLEET_DEVICE_TEMPLATE, ns, *name);

        known &= template != NULL;
        for (size_t i = 0; template && i < template->requests.count; i++) {
            const struct fleet_device_request *request = &template->requests.items[i];
            const struct fleet_counted_class *class = class_named(fleet, request->class_name);

            if (class)
                add_devices(fleet, arena, requests, bit_of(fleet, class), request->count);
            if (class && class->resource && !class->by_amount)
                fleet_requests_add(arena, charge, class->resource, request->count * QUANTITY_UNIT);
            else
                known = false;
        }
    }
    return known;
}

const struct fleet_counted_class *fleet_class_renaming(const struct fleet *fleet,
                                                       const char *resource)
{
    LIST_EACH(class, &fleet->counted_classes)
        if (class->resource && text_equal(class->extended_resource, resource))
            return text_equal(class->resource, resource) ? NULL : class;
    return NULL;
}

fleet_requests fleet_with_quota_names(const struct fleet *fleet, struct arena *arena,
                                      const fleet_requests *requests)
{
    fleet_requests both = *requests;

    ARENA_UNSHARE(arena, &both);
    LIST_EACH(request, requests) {
        const struct fleet_counted_class *class = fleet_class_renaming(fleet, request->resource);

        if (class && !class->unplaced)
            fleet_requests_add(arena, &both, class->resource, request->quantity);
    }
    return both;
}

/* A driver replaces a pool's slices one by one, and the scheduler heeds only the newest. */
static bool is_current(const struct fleet_host *host, const struct fleet_device_slice *slice)
{
    LIST_EACH(other, &host->slices)
        if ((*other)->generation > slice->generation && text_equal((*other)->pool, slice->pool))
            return false;
    return true;
}

static int64_t count_suitable(const struct fleet_host *host, uint64_t class,
                              const receipt_texts *selectors)
{
    int64_t count = 0;

    LIST_EACH(slice, &host->slices)
        if (is_current(host, *slice))
            LIST_EACH(device, &(*slice)->devices)
                count += (device->classes & class) && all_select(selectors, device) != CEL_NO;
    return count;
}

bool fleet_host_has_wrong_devices(const struct fleet *fleet, const struct fleet_host *host,
                                  const char *ns, const receipt_texts *templates)
{
    LIST_EACH(name, templates) {
        const struct fleet_device_template *template =
            fleet_find(fleet, FLEET_DEVICE_TEMPLATE, ns, *name);

        for (size_t i = 0; host->node && template && i < template->requests.count; i++) {
            const struct fleet_device_request *request = &template->requests.items[i];
            const struct fleet_counted_class *class = class_named(fleet, request->class_name);

            if (class && !class->unplaced &&
                fleet_requested(&host->node->allocatable, class->resource) >=
                    request->count * QUANTITY_UNIT &&
                count_suitable(host, bit_of(fleet, class), &request->selectors) < request->count)
                return true;
        }
    }
    return false;
}

/* While a node moves from a device plugin to a driver, both can speak of the same devices. */
void fleet_count_node_devices(const struct fleet *fleet, const struct fleet_host *host)
{
    CLEANUP(arena_clear) struct arena scratch = {0};
    struct fleet_node *node = host->node;
    fleet_requests healthy = {0}, tainted = {0};
    fleet_requests allocatable = fleet_with_quota_names(fleet, &scratch, &node->advertised);
    fleet_requests unhealthy = fleet_with_quota_names(fleet, &scratch, &node->withheld);

    LIST_EACH(slice, &host->slices)
        if (is_current(host, *slice))
            LIST_EACH(device, &(*slice)->devices)
                add_devices(fleet, &scratch, device->tainted ? &tainted : &healthy, device->classes,
                            1);

    /* The kubelet goes on listing a plugin's resource, as capacity, long after the plugin left. */
    LIST_EACH(request, &healthy)
        LIST_EACH(withheld, &unhealthy)
            if (text_equal(withheld->resource, request->resource))
                *withheld = unhealthy.items[--unhealthy.count];
    fleet_requests_raise(&scratch, &allocatable, &healthy);
    fleet_requests_raise(&scratch, &unhealthy, &tainted);
    fleet_requests_update(&node->object.arena, &node->allocatable, &allocatable);
    fleet_requests_update(&node->object.arena, &node->unhealthy, &unhealthy);
}

static uint64_t classes_of(const struct fleet_host *host, const char *id)
{
    LIST_EACH(slice, &host->slices)
        LIST_EACH(device, &(*slice)->devices)
            if (text_equal(device->id, id))
                return device->classes;
    return 0;
}

/* The claim for its extended resources is in its requests already. */
static fleet_requests find_allocated(const struct fleet *fleet, struct arena *arena,
                                     const struct fleet_pod *pod, const struct fleet_host *host)
{
    fleet_requests allocated = {0};

    LIST_EACH(name, &pod->device_claims) {
        const struct fleet_device_claim *claim =
            fleet_find(fleet, FLEET_DEVICE_CLAIM, pod->object.ns, *name);

        if (host && claim && text_equal(claim->holder, pod->object.name) &&
            !text_equal(*name, pod->extended_claim))
            LIST_EACH(id, &claim->devices)
                add_devices(fleet, arena, &allocated, classes_of(host, *id), 1);
    }
    return allocated;
}

/* A template can be swapped for another of its name, so it counts only until the pod is seen to
 * have devices. Those never shrink, since their claim is gone before the pod's last bill. */
void fleet_count_pod_devices(const struct fleet *fleet, struct fleet_pod *pod,
                             const struct fleet_host *host)
{
    CLEANUP(arena_clear) struct arena scratch = {0};
    fleet_requests requests = fleet_with_quota_names(fleet, &scratch, &pod->declared);
    fleet_requests devices = find_allocated(fleet, &scratch, pod, host);

    fleet_requests_raise(&scratch, &devices, &pod->devices);
    fleet_requests_update(&pod->object.arena, &pod->devices, &devices);
    LIST_EACH(device, &devices)
        fleet_requests_add(&scratch, &requests, device->resource, device->quantity);
    if (!devices.count)
        fleet_count_templates(fleet, &scratch, pod->object.ns, &pod->claim_templates, &requests,
                              &(fleet_requests){0});
    fleet_requests_update(&pod->object.arena, &pod->tenure.requests, &requests);
}
