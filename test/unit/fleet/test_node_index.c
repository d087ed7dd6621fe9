#include "feed.h"
#include "fleet/node_index.h"

#define GPU "nvidia.com/gpu"
#define NODE(kind, spec, offered, present, ready)                                        \
    "metadata: {labels: {kind: " kind "}}\nspec: {" spec "}\n"                           \
    "status: {allocatable: {" GPU ": " #offered "}, capacity: {" GPU ": " #present "}, " \
    "conditions: [{type: Ready, status: '" ready "'}]}"
#define SOUND NODE("a", "", 8, 8, "True")

static quantity_milli offered(struct fleet *fleet)
{
    quantity_milli total = 0;

    LIST_EACH(offer, &fleet_node_index(fleet, "flavor", GPU)->offers)
        total += offer->devices;
    return total / QUANTITY_UNIT;
}

static struct fleet *two_nodes(void)
{
    struct fleet *fleet = fleet_new();

    feed(fleet, FLEET_FLAVOR, "flavor", "spec: {nodeLabels: {kind: a}}");
    feed(fleet, FLEET_NODE, "first", SOUND);
    feed(fleet, FLEET_NODE, "second", SOUND);
    ck_assert_int_eq(offered(fleet), 16);
    return fleet;
}

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = two_nodes()

TEST_EACH(the_index_follows_each_change_to_a_node, 4)
{
    static const char *const changed[] = {
        NODE("b", "", 8, 8, "True"),
        NODE("a", "unschedulable: true", 8, 8, "True"),
        NODE("a", "", 0, 8, "True"),
        NODE("a", "", 8, 8, "False"),
    };
    FLEET;

    feed(fleet, FLEET_NODE, "first", changed[round]);
    ck_assert_int_eq(offered(fleet), 8);
    feed(fleet, FLEET_NODE, "first", SOUND);
    ck_assert_int_eq(offered(fleet), 16);
}

TEST(the_index_follows_the_flavor)
{
    FLEET;

    feed(fleet, FLEET_FLAVOR, "flavor", "spec: {nodeLabels: {kind: b}}");
    ck_assert_int_eq(offered(fleet), 0);
    feed(fleet, FLEET_FLAVOR, "flavor", "spec: {}");
    ck_assert_int_eq(offered(fleet), 16);
    fleet_remove(fleet, FLEET_FLAVOR, NULL, "flavor", NULL);
    ck_assert_int_eq(offered(fleet), 0);
}

TEST(gpus_that_are_all_unhealthy_still_make_a_node_one_of_the_flavors)
{
    FLEET;

    fleet_remove(fleet, FLEET_NODE, NULL, "second", NULL);
    feed(fleet, FLEET_NODE, "first", NODE("a", "", 0, 0, "True"));
    ck_assert(!fleet_node_index(fleet, "flavor", GPU)->has_nodes);
    feed(fleet, FLEET_NODE, "first", NODE("a", "", 0, 8, "True"));
    ck_assert(fleet_node_index(fleet, "flavor", GPU)->has_nodes);
}

TEST(hosts_are_numbered_without_gaps_as_they_come_and_go)
{
    FLEET;

    ck_assert_uint_eq(fleet_number_hosts(fleet), 2);
    feed(fleet, FLEET_POD, "ns/stray", "spec: {nodeName: third}");
    ck_assert_uint_eq(fleet_number_hosts(fleet), 3);
    ck_assert_uint_eq(fleet_host(fleet, "third")->index, 2);
    fleet_remove(fleet, FLEET_NODE, NULL, "first", NULL);
    ck_assert_uint_eq(fleet_number_hosts(fleet), 2);
    ck_assert_uint_eq(fleet_host(fleet, "third")->index, 1);
    ck_assert_int_eq(offered(fleet), 8);
}
