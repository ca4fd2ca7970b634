/* --config: PDT's XML, which turns groups, subgroups and events on or off. */
#include "common/settings.h"
#include "common/units.h"
#include "formats/trace/format.h"
#include "launcher/record/tracing/tracing.h"

#include <ctype.h>
#include <expat.h>

#define CONFIG_VARIABLE "PDT_CONFIG_FILE"

enum element { ROOT, CONFIGURATION, GROUPS_CONTROL, GROUP, SUBGROUP, EVENT, ELEMENT_COUNT };

#define IN(element) (1U << (element))
#define TOP IN(ELEMENT_COUNT)

static const struct {
    const char *name;
    unsigned parents;
} elements[] = {
    [ROOT] = {"pdt_configuration", TOP},
    [CONFIGURATION] = {"configuration", IN(ROOT)},
    [GROUPS_CONTROL] = {"groupsControl", IN(CONFIGURATION)},
    [GROUP] = {"group", IN(GROUPS_CONTROL)},
    [SUBGROUP] = {"sub_group", IN(GROUP)},
    [EVENT] = {"event", IN(GROUP) | IN(SUBGROUP)},
};

/* What PDT's own files have besides, for its viewer and its hardware. */
#define PASSED_ELEMENTS "groups,host,view,profile"
#define PASSED_ATTRIBUTES "description,id,xmlns*,xsi:*"

#define AGENT_ROW(name, category) #name,
static const char *const agents[] = {AGENTS(AGENT_ROW)};

enum choice { UNSAID, ON, OFF };

struct config {
    XML_Parser parser;
    const char *path;
    struct pool *pool;
    bool failed;
    unsigned depth, passed; /* `passed` is the depth inside an element that says nothing to us */
    enum element open[ELEMENT_COUNT];
    unsigned configurations, applied;

    size_t agent; /* these three are of the open group and subgroup */
    function_list functions;
    const struct subgroup *subgroup;

    enum choice groups[LENGTH(agents)];
    struct text excluded;
};

static void PRINTF(2, 3) refuse(struct config *config, const char *why, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, why);
    text_vprintf(&text, why, arguments);
    va_end(arguments);
    if (!config->failed)
        fail("%s:%lu: %s", config->path, XML_GetCurrentLineNumber(config->parser),
             text_string(&text));
    config->failed = true;
    XML_StopParser(config->parser, false);
    text_free(&text);
}

/* Looks for a name among those that are offered, and else for the nearest. */
struct search {
    struct suggestion suggestion;
    struct text all;
};

static bool offer(struct search *search, const char *name)
{
    if (span_is_keyword(search->suggestion.typed, name)) {
        text_free(&search->all);
        return true;
    }
    suggestion_consider(&search->suggestion, name);
    text_printf(&search->all, "%s%s", search->all.size ? ", " : "choose from ", name);
    return false;
}

static void refuse_name(struct config *config, const char *what, struct search *search,
                        const char *otherwise)
{
    struct span typed = search->suggestion.typed;
    refuse(config, "unknown %s '%.*s' (%s)", what, (int)typed.size, typed.data,
           suggestion_text(&search->suggestion, "",
                           otherwise ? otherwise : text_string(&search->all)));
    text_free(&search->all);
}

/* ---- Groups, subgroups and events ---- */

static void exclude(struct config *config, const char *function)
{
    if (span_matches_any(span_of(function), text_string(&config->excluded)))
        return;
    text_separate(&config->excluded, ",");
    text_add(&config->excluded, function);
}

static void open_group(struct config *config, struct span name, bool active)
{
    struct search search = {.suggestion = {.typed = name}};
    config->subgroup = NULL;
    for (config->agent = 0; config->agent < LENGTH(agents); config->agent++) {
        char *capitals OWNED = format("%s", agents[config->agent]);
        for (char *letter = capitals; *letter; letter++)
            *letter = (char)toupper(*letter);
        if (!offer(&search, capitals))
            continue;
        config->functions = agent_functions(agents[config->agent], config->pool);
        if (config->groups[config->agent] != OFF)
            config->groups[config->agent] = active ? ON : OFF;
        return;
    }
    refuse_name(config, "group", &search, NULL);
}

static void open_subgroup(struct config *config, struct span name, bool active)
{
    struct search search = {.suggestion = {.typed = name}};
    const char *agent = agents[config->agent];
    for (config->subgroup = subgroups; config->subgroup->name; config->subgroup++) {
        if (strcmp(config->subgroup->agent, agent) != 0 || !offer(&search, config->subgroup->name))
            continue;
        EACH (function, config->functions)
            if (!active && subgroup_of(agent, *function) == config->subgroup)
                exclude(config, *function);
        return;
    }
    refuse_name(config, "sub_group", &search, NULL);
}

static void open_event(struct config *config, struct span name, bool active)
{
    struct search search = {.suggestion = {.typed = name}};
    EACH (function, config->functions) {
        if (!offer(&search, *function))
            continue;
        const struct subgroup *own = subgroup_of(agents[config->agent], *function);
        if (config->open[config->depth - 1] == SUBGROUP && own != config->subgroup)
            refuse(config, "%s is not of the sub_group %s (move it to %s)", *function,
                   config->subgroup->name, own->name);
        else if (!active)
            exclude(config, *function);
        return;
    }
    /* An agent that was not built has no events to check. */
    if (config->functions.count > 0)
        refuse_name(config, "event", &search, "name a function that its group records");
}

/* ---- Elements ---- */

static struct span trimmed(const char *value)
{
    struct span whole = span_of(value), item;
    return span_next(&whole, "", &item) ? item : span_of("");
}

static void open_switch(struct config *config, enum element element, const char **attributes)
{
    struct span name = {0};
    bool active = true;
    for (; *attributes; attributes += 2) {
        struct search search = {.suggestion = {.typed = span_of(attributes[0])}};
        struct span value = trimmed(attributes[1]);
        char *word OWNED = must(strndup(value.data, value.size));
        if (offer(&search, "name")) {
            name = value;
        } else if (offer(&search, "active")) {
            if (!parse_switch(word, &active))
                refuse(config, "active is '%s' (write true or false)", word);
        } else if (!span_matches_any(search.suggestion.typed, PASSED_ATTRIBUTES)) {
            refuse_name(config, "attribute", &search, NULL);
        }
        text_free(&search.all);
    }
    if (name.size == 0)
        refuse(config, "<%s> has no name (write name=\"...\")", elements[element].name);
    if (!config->failed)
        (element == GROUP      ? open_group
         : element == SUBGROUP ? open_subgroup
                               : open_event)(config, name, active);
}

/* PDT has one for each kind of processor. Returns whether this one is for ours. */
static bool open_configuration(struct config *config, const char **attributes)
{
    const char *name = "host";
    for (; *attributes; attributes += 2)
        if (span_is_keyword(span_of(attributes[0]), "name"))
            name = attributes[1];
    bool applies = span_is_keyword(trimmed(name), "host");
    config->configurations++;
    config->applied += applies;
    return applies;
}

static enum element find_element(struct config *config, const char *name)
{
    struct search search = {.suggestion = {.typed = span_of(name)}};
    unsigned parent = config->depth ? IN(config->open[config->depth - 1]) : TOP;
    for (enum element element = ROOT; element < ELEMENT_COUNT; element++)
        if (elements[element].parents & parent && offer(&search, elements[element].name))
            return element;
    if (search.all.size == 0)
        text_add(&search.all, "an event holds nothing");
    refuse_name(config, config->depth ? "element here," : "top element", &search, NULL);
    return ELEMENT_COUNT;
}

static void start_element(void *context, const char *name, const char **attributes)
{
    struct config *config = context;
    if (config->passed || (config->depth && span_matches_any(span_of(name), PASSED_ELEMENTS))) {
        config->passed++;
        return;
    }
    enum element element = find_element(config, name);
    if (element >= GROUP && element < ELEMENT_COUNT)
        open_switch(config, element, attributes);
    if (config->failed || (element == CONFIGURATION && !open_configuration(config, attributes)))
        config->passed++;
    else
        config->open[config->depth++] = element;
}

static void end_element(void *context, const char *name)
{
    (void)name;
    struct config *config = context;
    --*(config->passed ? &config->passed : &config->depth);
}

static void add_text(void *context, const char *text, int size)
{
    struct config *config = context;
    struct span all = {text, (size_t)size}, words;
    if (!config->passed && span_next(&all, "", &words))
        refuse(config, "stray text '%.*s' (settings are attributes, and comments are <!-- -->)",
               (int)(words.size < 40 ? words.size : 40), words.data);
}

static int parse(struct config *config, const struct text *contents)
{
    config->parser = must(XML_ParserCreate(NULL));
    XML_SetUserData(config->parser, config);
    XML_SetElementHandler(config->parser, start_element, end_element);
    XML_SetCharacterDataHandler(config->parser, add_text);
    if (XML_Parse(config->parser, contents->data, (int)contents->size, true) != XML_STATUS_OK)
        refuse(config, "%s (correct the XML, and save it as UTF-8)",
               XML_ErrorString(XML_GetErrorCode(config->parser)));
    else if (config->applied == 0)
        refuse(config, "there is no <configuration name=\"host\"> (%s)",
               config->configurations ? "rename the one that is meant" : "add one");
    XML_ParserFree(config->parser);
    return config->failed ? -1 : 0;
}

/* --trace says which agents there are at most. Without it, the file may add to the default ones. */
static void choose_agents(const struct config *config, struct arguments *arguments)
{
    const char *given = arguments->values[OPTION_TRACE];
    uint32_t traced = traced_agents(arguments);
    struct text list = {0};
    for (size_t i = 0; i < LENGTH(agents); i++) {
        bool wanted = traced >> i & 1 || (!given && config->groups[i] == ON);
        if (wanted && config->groups[i] != OFF &&
            (given || agent_functions(agents[i], config->pool).count > 0))
            text_printf(&list, "%s%s", list.size ? "," : "", agents[i]);
    }
    text_add(&list, list.size ? "" : "none");
    arguments->values[OPTION_TRACE] = pool_adopt(&arguments->pool, text_take(&list));
}

int config_apply(struct arguments *arguments)
{
    const char *given = arguments->values[OPTION_CONFIG];
    struct config config = {.path = given ? given : getenv(CONFIG_VARIABLE),
                            .pool = &arguments->pool};
    struct text contents = {0};
    if (!config.path || !*config.path)
        return 0;
    text_add(&config.excluded, arguments->values[OPTION_EXCLUDE]);
    bool failed =
        settings_file_read(config.path, given ? "--config" : CONFIG_VARIABLE, &contents) ||
        parse(&config, &contents);
    if (!failed)
        choose_agents(&config, arguments);
    if (config.excluded.size > 0)
        arguments->values[OPTION_EXCLUDE] =
            pool_adopt(&arguments->pool, text_take(&config.excluded));
    text_free(&config.excluded);
    text_free(&contents);
    return failed ? -1 : 0;
}
