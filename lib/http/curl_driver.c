#include "http/curl_driver.h"

#include "http/timer.h"

#define POOLED_CONNECTIONS 64L

static void advance(struct http_driver *driver, curl_socket_t fd, int ready)
{
    const CURLMsg *message;
    int count;

    curl_multi_socket_action(driver->multi, fd, ready, &count);
    while ((message = curl_multi_info_read(driver->multi, &count))) {
        CURL *easy = message->easy_handle;
        CURLcode code = message->data.result;

        curl_multi_remove_handle(driver->multi, easy);
        driver->on_finished(easy, code);
    }
}

/* The timer comes here too: its descriptor, -1, is libcurl's CURL_SOCKET_TIMEOUT. */
static void on_ready(evutil_socket_t fd, short what, void *driver)
{
    advance(driver, fd,
            (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static int watch_socket(CURL *easy UNUSED, curl_socket_t fd, int wanted, void *context, void *old)
{
    struct http_driver *driver = context;

    if (old)
        event_free(old);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event =
        mem_check(event_new(driver->loop, fd, (short)(what | EV_PERSIST), on_ready, driver));
    event_add(event, NULL);
    curl_multi_assign(driver->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi UNUSED, long delay_ms, void *context)
{
    struct http_driver *driver = context;

    if (delay_ms < 0)
        evtimer_del(driver->timer);
    else
        http_timer_set(driver->timer, delay_ms);
    return 0;
}

/* Debian's libcurl loads GnuTLS for protocols that are never used here. This hook of GnuTLS keeps
 * it from spending a megabyte on setting itself up before anything asks it to. */
int http_skip_gnutls_setup(void) __asm__("_gnutls_global_init_skip");
int http_skip_gnutls_setup(void)
{
    return 1;
}

void http_driver_open(struct http_driver *driver, struct event_base *loop,
                      void (*on_finished)(CURL *easy, CURLcode code))
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    *driver = (struct http_driver){
        .loop = loop,
        .multi = mem_check(curl_multi_init()),
        .timer = mem_check(evtimer_new(loop, on_ready, driver)),
        .on_finished = on_finished,
    };
    curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, POOLED_CONNECTIONS);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
}

void http_driver_close(struct http_driver *driver)
{
    curl_multi_cleanup(driver->multi);
    event_free(driver->timer);
    curl_global_cleanup();
}
