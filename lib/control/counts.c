#include "control/counts.h"

#include "base/text.h"

void control_count(control_count_list *list, const char *first, const char *second)
{
    LIST_EACH(count, list)
        if (text_equal(count->first, first) && text_equal(count->second, second)) {
            count->total++;
            return;
        }
    LIST_ADD(list, {mem_strdup(first), mem_strdup(second), 1});
}

const double control_bounds[CONTROL_BUCKETS] = {0.001, 0.002, 0.003, 0.005, 0.0075, 0.01,
                                                0.025, 0.05,  0.1,   0.25,  1,      5};

void control_observe(struct control_histogram *histogram, double seconds)
{
    for (size_t i = 0; i < CONTROL_BUCKETS; i++)
        histogram->within[i] += seconds <= control_bounds[i];
    histogram->count++;
    histogram->sum += seconds;
}

static void clear_list(control_count_list *list)
{
    LIST_EACH(count, list) {
        free(count->first);
        free(count->second);
    }
    free(list->items);
    *list = (control_count_list){0};
}

void control_counts_clear(struct control_counts *counts)
{
    clear_list(&counts->writes);
    clear_list(&counts->transitions);
    clear_list(&counts->evictions);
    clear_list(&counts->kept);
    clear_list(&counts->missed);
}
