#include "plan/decide/cheapest.h"

#define MOST_JOBS 12
#define MOST_VICTIMS 9 /* among those */

/* The search ends with the best that it has found after this much, however large the fleet. */
#define MOST_EFFORT 100000

typedef unsigned job_set; /* by place in the pool */

/* Doubles, since these only compare sets and are on no bill. */
struct worth {
    double hourly, lost;
};

struct search {
    const struct cheapest_choice *choice;
    const struct victim *pool[MOST_JOBS];
    size_t count, tries_left;
    job_set given, best;
    struct worth limit; /* a better set is below the first, and not above the second */
};

static struct worth with(struct worth worth, const struct victim *victim)
{
    double price = (double)victim->cost.price_micro;

    return (struct worth){worth.hourly + price * (double)victim->cost.units,
                          worth.lost + price * victim->cost.loss};
}

static double hourly(const struct victim *victim)
{
    return with((struct worth){0}, victim).hourly;
}

static bool is_new(const struct victim *victim)
{
    return victim->cost.stage == COST_UNTOUCHED && !victim->cause;
}

/* Nothing but its price and its harm speaks for it: it is a loan, of its tenant's lowest priority,
 * and no budget covers it. */
static bool is_plain(const struct victim *victim)
{
    return is_new(victim) && !victim->cost.owned && !victim->cost.shielded && !victim->cost.turn;
}

/* False if a rule that comes before price had a say in them. Fair shares have one in how much each
 * tenant loses, and none in which of its jobs. */
static bool add_victims(const struct cohort *cohort, const victim_list *ranked,
                        struct search *search)
{
    LIST_EACH(each, ranked) {
        const struct victim *victim = *each;

        if (!is_new(victim) || !search->choice->is_marked(search->choice->context, victim))
            continue;
        if (!is_plain(victim) || (cohort->shares && search->count &&
                                  victim->job->tenant != search->pool[0]->job->tenant))
            return false;
        if (search->count == MOST_VICTIMS)
            continue;
        search->given |= 1U << search->count;
        search->pool[search->count++] = victim;
        search->limit = with(search->limit, victim);
    }
    return search->count && search->limit.hourly > 0;
}

static bool has(const struct search *search, const struct victim *victim, bool or_its_like)
{
    for (size_t i = 0; i < search->count; i++)
        if (search->pool[i] == victim ||
            (or_its_like && search->pool[i]->cost.units == victim->cost.units &&
             search->pool[i]->cost.price_micro == victim->cost.price_micro))
            return true;
    return false;
}

static void add_others(const struct cohort *cohort, const victim_list *ranked,
                       struct search *search, bool one_of_a_kind)
{
    for (size_t i = ranked->count; i-- > 0 && search->count < MOST_JOBS;) {
        const struct victim *victim = ranked->items[i];

        if (is_plain(victim) && hourly(victim) < search->limit.hourly &&
            !has(search, victim, one_of_a_kind) &&
            !search->choice->is_marked(search->choice->context, victim) &&
            may_recall(cohort, NULL, victim->job) &&
            (!cohort->shares || victim->job->tenant == search->pool[0]->job->tenant))
            search->pool[search->count++] = victim;
    }
}

/* The pool from `next` on is marked, and of the rest only `kept`. It leaves the marks so. */
static void explore(struct search *search, size_t next, job_set kept, struct worth worth)
{
    const struct cheapest_choice *choice = search->choice;

    if (worth.hourly >= search->limit.hourly || worth.lost > search->limit.lost)
        return;
    if (next == search->count) {
        search->best = kept;
        search->limit.hourly = worth.hourly;
        return;
    }
    if (!search->tries_left)
        return;
    search->tries_left--;

    const struct victim *victim = search->pool[next];
    if (choice->spare(choice->context, victim)) {
        explore(search, next + 1, kept, worth);
        choice->mark(choice->context, victim);
    }
    explore(search, next + 1, kept | 1U << next, with(worth, victim));
}

bool cheapest_search(const struct cohort *cohort, const victim_list *ranked,
                     const struct cheapest_choice *choice)
{
    struct search search = {choice, .tries_left = MOST_EFFORT / choice->effort};

    if (search.tries_left < MOST_JOBS || !add_victims(cohort, ranked, &search))
        return false;

    size_t victims = search.count;
    add_others(cohort, ranked, &search, true);
    add_others(cohort, ranked, &search, false);
    if (search.count == victims)
        return false;

    for (size_t i = victims; i < search.count; i++)
        choice->mark(choice->context, search.pool[i]);
    search.best = search.given;
    explore(&search, 0, 0, (struct worth){0});
    for (size_t i = 0; i < search.count; i++)
        if (!(search.best >> i & 1))
            choice->unmark(choice->context, search.pool[i]);
    return search.best != search.given;
}
