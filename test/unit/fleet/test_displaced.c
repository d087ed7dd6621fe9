#include "fleet/decode.h"
#include "receipt/home.h"
#include "unit.h"

static struct fleet *leaders_fleet(void)
{
    struct fleet *fleet = fleet_new();

    fleet->own_ns = "system";
    fleet->keeps_receipts = true;
    return fleet;
}

/* The receipt team/job, as stored in `ns`, which is its `uid` too. */
static json_t *receipt_in(const char *ns, const char *version, bool open)
{
    json_auto_t *whole =
        json_pack("{s:{s:s, s:s, s:{s:s?}}, s:{s:{s:s, s:s}}}", "metadata", "namespace", "team",
                  "name", "job", "labels", RECEIPT_OPEN_LABEL, open ? "true" : NULL, "spec",
                  "workload", "name", "job", "uid", "w");
    json_t *copy = receipt_copy_to(whole, ns);

    json_object_update_new(json_object_get(copy, "metadata"),
                           json_pack("{s:s, s:s}", "uid", ns, "resourceVersion", version));
    return copy;
}

static const struct fleet_object *followed(const struct fleet *fleet)
{
    return fleet_find(fleet, FLEET_START_RECEIPT, "team", "job");
}

static void see(struct fleet *fleet, const char *ns, const char *version, bool open)
{
    json_auto_t *json = receipt_in(ns, version, open);

    fleet_observe(fleet, FLEET_START_RECEIPT, json, 1);
}

static void see_deleted(struct fleet *fleet, const char *ns)
{
    json_auto_t *json = receipt_in(ns, "99", true);

    fleet_observe_deletion(fleet, FLEET_START_RECEIPT, json);
}

TEST_EACH(a_moved_receipt_counts_and_its_original_does_not_whichever_comes_first, 2)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = leaders_fleet();

    see(fleet, round ? "team" : "system", "1", true);
    see(fleet, round ? "system" : "team", "2", true);
    see_deleted(fleet, "team");

    ck_assert(followed(fleet)->moved && !followed(fleet)->missing);
    ck_assert_ptr_eq(fleet_work(fleet, "w")->start, followed(fleet));
    ck_assert_str_eq(fleet->unswept.items[0], "team");
}

TEST(an_open_receipt_that_is_deleted_is_kept_until_it_is_written_again)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = leaders_fleet();

    see(fleet, "team", "1", true);
    see_deleted(fleet, "team");
    ck_assert(fleet_needs_new_place(fleet, fleet->displaced.items[0]));
    see(fleet, "team", "100", true);
    ck_assert(!followed(fleet)->missing);
    ck_assert_uint_eq(fleet->displaced.count, 0);
}

TEST_EACH(a_receipt_that_closes_is_forgotten_whether_the_watch_or_the_answer_says_so_first, 2)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = leaders_fleet();

    see(fleet, "team", "1", true);
    if (round)
        see_deleted(fleet, "team");
    see(fleet, "team", "2", false);
    if (!round)
        see_deleted(fleet, "team");
    ck_assert_ptr_null(fleet_work(fleet, "w"));
    ck_assert_uint_eq(fleet->displaced.count, 0);
}

TEST_EACH(the_receipts_of_a_namespace_that_is_being_deleted_need_a_new_place, 2)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = leaders_fleet();
    json_auto_t *ending =
        json_pack("{s:{s:s, s:s, s:s, s:s}}", "metadata", "name", "team", "uid", "n",
                  "resourceVersion", "1", "deletionTimestamp", "2027-01-01T00:00:00Z");

    if (round)
        see(fleet, "team", "1", true);
    fleet_observe(fleet, FLEET_NAMESPACE, ending, 1);
    see(fleet, "team", "1", true);
    ck_assert_uint_eq(fleet->displaced.count, 1);
    see(fleet, "system", "2", true);
    ck_assert_uint_eq(fleet->displaced.count, 0);
}
