#include "unit.h"

#include <errno.h>
#include <stdlib.h>

/* Only ends a test that hangs: no test is judged by its speed. */
#define HANG_SECONDS 600

static Suite *suite;

void unit_register(const TTest *test, int rounds)
{
    TCase *tcase = tcase_create(test->name);

    if (!suite)
        suite = suite_create(program_invocation_short_name);
    tcase_set_timeout(tcase, HANG_SECONDS);
    tcase_add_loop_test(tcase, test, 0, rounds);
    suite_add_tcase(suite, tcase);
}

int main(void)
{
    SRunner *runner = srunner_create(suite);

    srunner_run_all(runner, CK_ENV);
    int passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
