#include "daemon/leader.h"

#include "base/compare.h"
#include "base/heap.h"
#include "base/log.h"
#include "http/timer.h"

#include <time.h>

/* Deadlines are wall time and the timer is monotonic, so a step of the clock is noticed this soon.
 * So is a watch that has broken or resumed. */
#define LOOK_MS 500

/* Planning leaves most of the loop to events and writes, so a flood of events is a few replans. */
static const struct pace_rule all_plans = {
    .share = 0.25, .burst_seconds = 0.05, .longest_wait_seconds = 0.5};

/* Most changes concern only records, or deadlines that are seconds away. A plan for each of them
 * would cost the square of the cohort's size. */
static const struct pace_rule unhurried_plans = {
    .share = 0.0025, .burst_seconds = 0.005, .longest_wait_seconds = 0.5};

/* While no owner waits, nothing is lost by planning a stream of admissions, or of recalls among
 * borrowers, a few at a time. A step then waits for a small part of what a recall allows it. */
static const struct pace_rule pressing_plans = {
    .share = 0.02, .burst_seconds = 0.05, .longest_wait_seconds = 0.25};
static const struct pace_rule timed_plans = {
    .share = 0.01, .burst_seconds = 0.05, .longest_wait_seconds = 0.25};

/* How stale a fleet may be and still have its victims evicted. */
#define RELIST_GUARD_MS MINUTE_MS

#define TRIM_MS (5 * SECOND_MS)

static void on_change(void *context)
{
    struct leader *leader = context;

    if (!leader->woken)
        http_timer_set(leader->timer, pace_wait(&leader->pace));
    leader->woken = true;
}

static void on_agent(void *context, const json_t *agent)
{
    snapshot_keys_note(((struct leader *)context)->snapshot_keys, agent);
}

static struct leader_lane *lane_of(struct leader *leader, struct fleet_scope *scope)
{
    struct leader_lane *lane;

    HASH_FIND_STR(leader->cohorts, scope->name, lane);
    if (!lane) {
        lane = mem_alloc(1, sizeof(*lane));
        *lane = (struct leader_lane){.lane = {scope->name, &scope->dirty}, .scope = scope};
        HASH_ADD_KEYPTR(hh, leader->cohorts, scope->name, strlen(scope->name), lane);
    }
    return lane;
}

static const struct plan_report *find_report(void *context, const char *cohort)
{
    const struct leader *leader = context;
    struct leader_lane *lane = NULL;

    if (cohort)
        HASH_FIND_STR(leader->cohorts, cohort, lane);
    return lane ? &lane->report : NULL;
}

static bool is_pressed(const struct leader_lane *lane)
{
    return lane->scope && lane->scope->pressing;
}

static duration_ms due_in(const struct leader_lane *lane)
{
    bool owner_waits = lane->report.owner_waits;
    duration_ms timed = LESSER(lane->wake_at - time_now(), lane->retry_at - time_monotonic());

    if (!owner_waits)
        timed = GREATER(timed, pace_wait(&lane->timed_pace));
    if (!*lane->lane.dirty)
        return timed;
    if (is_pressed(lane))
        return owner_waits ? 0 : LESSER(timed, pace_wait(&lane->pressing_pace));
    return LESSER(timed, pace_wait(&lane->pace));
}

static void on_claims_read(void *context)
{
    struct leader *leader = context;

    MAP_EACH(lane, leader->cohorts)
        if (lane->awaits_guard)
            lane->retry_at = time_monotonic();
    on_change(leader);
}

static enum relist_guard_sight sight_of(const struct leader *leader)
{
    if (!leader->blind_since)
        return RELIST_GUARD_SEES_ALL;
    return informers_is_healthy(&leader->informers, FLEET_POD) ? RELIST_GUARD_LACKS_WORKLOADS
                                                               : RELIST_GUARD_LACKS_PODS;
}

/* Returns how soon to plan again for what was not sent. */
static duration_ms submit(struct leader *leader, struct leader_lane *lane, struct plan *plan,
                          instant_ms now)
{
    duration_ms screened = TIME_NEVER;

    if (lane->scope) {
        lane->guard = lane->guard ?: relist_guard_new(leader->client, on_claims_read, leader);
        screened = relist_guard_screen(lane->guard, plan, sight_of(leader));
        lane->awaits_guard = screened != TIME_NEVER;
    }

    duration_ms put_off = control_submit(leader->control, &lane->lane, plan, now);
    return LESSER(screened, put_off);
}

static void replan(struct leader *leader, struct leader_lane *lane)
{
    CLEANUP(plan_clear) struct plan plan;
    double began = time_precise_seconds();
    clock_t cpu_began = clock();
    instant_ms now = time_now();
    bool was_pressed = is_pressed(lane);

    *lane->lane.dirty = false;
    if (lane->scope) {
        uint64_t before = lane->report.standing;

        lane->scope->pressing = false;
        plan_cohort(leader->fleet, lane->scope, now, &plan, &lane->report);
        leader->fleet->settings_dirty |= lane->report.standing != before;
        leader->fleet->marks_dirty |= lane->report.standing != before;
        leader->fleet->canaries_dirty = true;
    } else if (lane == &leader->marks) {
        plan_marks(leader->fleet, find_report, leader, &plan);
    } else if (lane == &leader->canaries) {
        plan_canaries(leader->fleet, find_report, leader, now, &plan);
        plan_drains(leader->fleet, now, &plan);
    } else if (lane == &leader->displaced) {
        plan_displaced(leader->fleet, &plan);
    } else {
        plan_settings(leader->fleet, find_report, leader, now, &plan);
    }
    lane->wake_at = plan.wake_at;
    lane->retry_at = time_monotonic() + submit(leader, lane, &plan, now);
    leader->plans++;
    leader->plan_seconds += time_precise_seconds() - began;

    double cpu_seconds = (double)(clock() - cpu_began) / CLOCKS_PER_SEC;
    pace_charge(&lane->pace, &unhurried_plans, cpu_seconds);
    pace_charge(&lane->timed_pace, &timed_plans, cpu_seconds);
    if (was_pressed)
        pace_charge(&lane->pressing_pace, &pressing_plans, cpu_seconds);
    pace_charge(&leader->pace, &all_plans, cpu_seconds);
}

/* Acting on a stale fleet could evict for a claim that is gone, so reclaimd counts as down. */
static bool can_see(struct leader *leader)
{
    if (informers_missing(&leader->informers) != FLEET_KINDS) {
        if (!leader->blind_since)
            log_warn("a watch is broken; planning stops until it resumes");
        leader->blind_since =
            leader->blind_since ?: time_now() - informers_silence(&leader->informers);
        return false;
    }
    if (leader->blind_since) {
        log_info("every kind is listed; planning");
        leader->fleet->outage = (struct receipt_outage){leader->blind_since, time_now()};
        leader->fleet->needs_division = leader->fleet->settings_dirty = true;
        leader->blind_since = TIME_UNSET;
    }
    return true;
}

static duration_ms replan_if_due(struct leader *leader, struct leader_lane *lane)
{
    if (due_in(lane) <= 0)
        replan(leader, lane);
    return due_in(lane);
}

/* A step of the clock would cut a notice short, or keep its owner waiting. */
static bool has_victims(const struct leader *leader)
{
    MAP_EACH(lane, leader->cohorts)
        if (lane->report.victims)
            return true;
    return false;
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct leader *leader = context;
    duration_ms next = LOOK_MS;

    leader->woken = false;
    kube_clock_keep(leader->clock, !has_victims(leader));
    if (can_see(leader)) {
        fleet_divide(leader->fleet);
        MAP_EACH(scope, leader->fleet->scopes)
            next = LESSER(next, replan_if_due(leader, lane_of(leader, scope)));
        next = LESSER(next, replan_if_due(leader, &leader->marks));
        next = LESSER(next, replan_if_due(leader, &leader->settings));
        next = LESSER(next, replan_if_due(leader, &leader->canaries));
        next = LESSER(next, replan_if_due(leader, &leader->displaced));
        sweeper_take(leader->sweeper);
        next = LESSER(next, snapshot_keys_serve(leader->snapshot_keys));
        publisher_run(leader->publisher);
    } else if (informers_lacks_only_work(&leader->informers) &&
               time_now() - leader->blind_since < RELIST_GUARD_MS) {
        fleet_divide(leader->fleet);
        MAP_EACH(lane, leader->cohorts)
            if (lane->report.victims)
                next = LESSER(next, replan_if_due(leader, lane));
    }

    if (time_monotonic() - leader->trimmed_at > TRIM_MS) {
        heap_trim();
        leader->trimmed_at = time_monotonic();
    }

    http_timer_set(leader->timer, GREATER(next, pace_wait(&leader->pace)));
}

struct leader *leader_new(struct control_options options, const struct daemon_options *settings,
                          struct kube_clock *clock, instant_ms down_since)
{
    struct leader *leader = mem_alloc(1, sizeof(*leader));

    heap_keep();
    leader->client = options.client;
    options.fleet = leader->fleet = fleet_new();
    leader->fleet->own_ns = settings->ns;
    leader->fleet->kueue_ns = settings->kueue_ns ?: leader->fleet->kueue_ns;
    leader->fleet->kueue_config_map = settings->kueue_config_map ?: leader->fleet->kueue_config_map;
    leader->fleet->keeps_receipts = true;
    options.on_change = on_change;
    options.context = leader;
    leader->control = control_new(&options);
    leader->sweeper = sweeper_new(&options);
    leader->snapshot_keys = snapshot_keys_new(&options);
    leader->publisher = publisher_new(&options);
    informers_start(
        &leader->informers, options.client,
        (struct informer){leader->fleet, .own_ns = settings->ns, on_change, leader, on_agent});
    leader->settings.lane.dirty = &leader->fleet->settings_dirty;
    leader->marks.lane.dirty = &leader->fleet->marks_dirty;
    leader->canaries.lane.dirty = &leader->fleet->canaries_dirty;
    leader->displaced.lane.dirty = &leader->fleet->displaced_dirty;
    leader->timer = mem_check(evtimer_new(options.loop, on_timer, leader));
    leader->clock = clock;
    leader->blind_since = down_since;
    return leader;
}

void leader_free(struct leader *leader)
{
    if (!leader)
        return;
    control_free(leader->control);
    sweeper_free(leader->sweeper);
    snapshot_keys_free(leader->snapshot_keys);
    publisher_free(leader->publisher);
    informers_stop(&leader->informers);
    event_free(leader->timer);

    struct leader_lane *lane = leader->cohorts;
    HASH_CLEAR(hh, leader->cohorts);
    for (struct leader_lane *next; lane; lane = next) {
        next = lane->hh.next;
        relist_guard_free(lane->guard);
        plan_report_clear(&lane->report);
        free(lane);
    }
    fleet_free(leader->fleet);
    free(leader);
}
