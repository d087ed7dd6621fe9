#include "archive/quota.h"
#include "report/tables.h"
#include "rig.h"

#define BORROWED(gpus)                                                                           \
    "{'runs':[{'startedAt':@08:00:00, 'endedAt':@09:00:00, 'ownership':'Borrowed','usage':" gpus \
    "}]}"

/* `a` and `b` are in a cohort of weight 3, beside `c` and the idle `d`. */
static void add_quota(json_t *records, instant_ms time, const char *keys, int weight_of_a)
{
    AUTO_FREE char *queue_text = mem_printf(
        "[{'metadata':{'name':'a'}, 'spec':{'cohortName':'pool', 'fairSharing':{'weight':%d}}},"
        " {'metadata':{'name':'b'}, 'spec':{'cohortName':'pool', 'fairSharing':{'weight':'500m'}}},"
        " {'metadata':{'name':'c'}, 'spec':{'cohortName':'fleet'}},"
        " {'metadata':{'name':'d'}, 'spec':{'cohortName':'fleet'}}]",
        weight_of_a);
    AUTO_FREE char *state_text =
        mem_printf("[{'data':{'policy.yaml':'{apiVersion: reclaimd.io/v1alpha1, kind: "
                   "ReclaimPolicy, cohort: fleet, %s classes: [{name: c}]}'}}]",
                   keys);
    json_auto_t *queues = rig_json(queue_text), *states = rig_json(state_text),
                *pools = rig_json("[{'metadata':{'name':'pool'}, 'spec':{'parentName':'fleet', "
                                  "'fairSharing':{'weight':'3'}}}]");
    json_auto_t *cohorts = archive_quota_cohorts(queues, pools, states);

    json_array_append_new(records, archive_quota_record("kubernetes", time, cohorts));
}

static json_t *borrow(const char *keys)
{
    json_t *records = json_array();

    add_quota(records, T0 + 11 * HOUR_MS, keys, 9);
    add_quota(records, T0 + 7 * HOUR_MS, keys, 1);
    add_quota(records, T0, keys, 5);
    rig_add(records, "StartReceipt", "{'cohort':'fleet'}", BORROWED("#6"));
    rig_add(records, "StartReceipt", "{'cohort':'fleet', 'clusterQueue':'b'}", BORROWED("#2"));
    rig_leave_open(rig_add(records, "StartReceipt", "{'cohort':'fleet', 'clusterQueue':'c'}",
                           "{'reason':'FairShare', 'submittedAt':@08:00:00}"));
    return records;
}

TEST(each_share_stands_beside_its_due_by_the_periods_last_weights)
{
    json_auto_t *records = borrow("fairSharing: {halfLife: 1h},");
    json_auto_t *summary = rig_report(records, (struct report_options){.to = T0 + 10 * HOUR_MS});
    AUTO_FREE char *text = PRINTED(report_text(out, summary, REPORT_USE));

    assert_at(summary, "shares.0.borrowedHours", "6");
    assert_at(summary, "shares.0.sharePercent", "75");
    assert_at(summary, "shares.0.duePercent", "50");
    assert_at(summary, "shares.1.duePercent", "25");
    assert_at(summary, "shares.2.sharePercent", "0");
    assert_at(summary, "shares.2.duePercent", "25");
    ck_assert_uint_eq(json_array_size(jsonx_at(summary, "shares")), 3);
    assert_contains(text, "Fair shares");
}

TEST_EACH(no_shares_are_shown_without_the_key_or_for_one_tenant, 2)
{
    json_auto_t *records = borrow(round ? "fairSharing: {halfLife: 1h}," : "");
    json_auto_t *summary =
        rig_report(records, (struct report_options){.tenant = round ? "a" : NULL});

    ck_assert_ptr_null(jsonx_at(summary, "shares"));
}
