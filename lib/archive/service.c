#include "archive/service.h"

#include "base/list.h"
#include "base/text.h"

#include <event2/event.h>
#include <string.h>
#include <unistd.h>

#define TRIES 3
#define PAUSE_MS 200

void archive_service_open(struct archive_service *service)
{
    service->loop = mem_check(event_base_new());
    service->client = http_client_new(service->loop);
}

void archive_service_close(struct archive_service *service)
{
    http_client_free(service->client);
    event_base_free(service->loop);
}

void archive_response_clear(struct http_response *response)
{
    free(TAKE(response->body));
}

static char *unescape(const char *text, const char *end)
{
    static const char *const entities[][2] = {{"&amp;", "&"},   {"&lt;", "<"},   {"&gt;", ">"},
                                              {"&quot;", "\""}, {"&#34;", "\""}, {"&apos;", "'"},
                                              {"&#39;", "'"},   {"&#43;", "+"}};
    char *plain = mem_alloc((size_t)(end - text) + 1, 1);

    for (char *out = plain; text < end; out++) {
        size_t i = *text == '&' ? 0 : COUNT_OF(entities);

        while (i < COUNT_OF(entities) && !text_starts_with(text, entities[i][0]))
            i++;
        *out = *(i < COUNT_OF(entities) ? entities[i][1] : text);
        text += i < COUNT_OF(entities) ? strlen(entities[i][0]) : 1;
    }
    return plain;
}

/* AWS escapes every '<' in a value. */
char *archive_xml_next(const char **xml, const char *name)
{
    AUTO_FREE char *tag = mem_printf("<%s>", name);
    const char *start = strstr(*xml, tag), *end = start ? strchr(start + 1, '<') : NULL;

    if (!end)
        return NULL;
    *xml = end;
    return unescape(start + strlen(tag), end);
}

char *archive_xml_element(const char *xml, const char *name)
{
    return archive_xml_next(&xml, name);
}

static bool is_passing(const struct http_response *response)
{
    /* STS says these with 400, and the last also when it could not get the issuer's keys. */
    static const char *const codes[] = {"Throttling", "IDPCommunicationError",
                                        "InvalidIdentityToken"};
    AUTO_FREE char *code =
        response->status == 400 ? archive_xml_element(response->body, "Code") : NULL;

    return response->failure == HTTP_FAILED_NETWORK || response->status >= 500 ||
           response->status == 429 || (code && text_index(code, codes, COUNT_OF(codes)) >= 0);
}

bool archive_service_call(const struct archive_service *service, const struct http_request *request,
                          struct http_response *response)
{
    for (unsigned tried = 0; !tried || (tried < TRIES && is_passing(response)); tried++) {
        usleep(tried * tried * PAUSE_MS * 1000);
        archive_response_clear(response);
        http_fetch(service->loop, service->client, request, response);
    }
    return response->failure == HTTP_ANSWERED && response->status == 200;
}
