#include "base/secret_words.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* Names */

/* These are looked for at the end of a name, since "PGPASSWORD" has no parts. */
static const char passwords[] = "password|passwd|passphrase|passcode|passwort";
static const char credentials[] =
    "secret|apikey|apitoken|accesskey|accesstoken|authkey|authtoken|secretkey|privatekey|"
    "licensekey|authorization|bearer|jwt";

/* These are whole parts. */
static const char ambiguous[] = "key|pass|pw|pwd|auth|credential|credentials|creds|cookie|pat";
static const char hints[] = "token|keys|secrets|sig|signature|sas|session|login|hmac";

/* Before an ambiguous part, these settle it: "db-pass", "api.key". */
static const char owners[] =
    "access|account|admin|api|app|auth|aws|azure|basic|client|database|db|decryption|encryption|"
    "ftp|hf|licence|license|login|master|mongo|mysql|openai|postgres|private|proxy|redis|root|s3|"
    "secret|service|shared|signing|smtp|ssh|storage|subscription|user|wandb";

/* Before "token", these make it a language model's. */
static const char vocabulary[] =
    "additional|audio|begin|blank|bos|by|class|cls|context|decoder|delimiter|end|eod|eoi|eol|eos|"
    "eot|extra|fill|first|image|img|init|initializer|input|instance|lang|language|last|mask|max|"
    "min|multi|n|new|next|num|output|pad|padding|per|placeholder|prefix|prompt|sep|separator|"
    "single|sos|source|special|split|src|start|stop|suffix|target|task|tgt|think|to|trigger|unk|"
    "unknown|video|vision|word";

/* A switch begins so, and the word after it is not its value. */
static const char verbs[] = "no|use|ask|with|without|enable|disable|show|hide|require|skip";

/* After a secret's name, these name something about it. */
static const char aspects[] =
    "file|filename|path|dir|env|var|name|stdin|prompt|type|mode|length|len|size|bits|dim|count|"
    "list|field|column";

/* After a secret's name, these still name the secret. */
static const char forms[] = "value|string|str|text|hex|b64|base64|base|prod|dev|test|old|new";

enum { MOST_PARTS = 12 };

struct name_part {
    const char *text;
    size_t length;
};

static bool is_among(struct name_part part, const char *choices)
{
    return part.length && text_place_among(choices, part.text, part.length) >= 0;
}

static bool ends_with_any(struct name_part part, const char *endings)
{
    while (*endings) {
        size_t length = strcspn(endings, "|");
        if (length <= part.length &&
            strncasecmp(part.text + part.length - length, endings, length) == 0)
            return true;
        endings += length + (endings[length] == '|');
    }
    return false;
}

static bool is_lower(char letter)
{
    return islower((unsigned char)letter);
}

static bool is_upper(char letter)
{
    return isupper((unsigned char)letter);
}

static bool is_digit(char letter)
{
    return isdigit((unsigned char)letter);
}

static bool is_alnum(char letter)
{
    return is_lower(letter) || is_upper(letter) || is_digit(letter);
}

/* Whether a part begins at name[at], as in "apiKey" and "HFToken". */
static bool is_hump(const char *name, size_t at, size_t length)
{
    return is_upper(name[at]) &&
           (is_lower(name[at - 1]) || (at + 1 < length && is_lower(name[at + 1])));
}

/* The last part comes first, without a number at its end. Unused ones are empty. */
static int split_name(const char *name, size_t length, struct name_part parts[MOST_PARTS + 1])
{
    int count = 0;
    size_t end = length;
    while (end && !is_lower(name[end - 1]) && !is_upper(name[end - 1]))
        end--;
    while (end && count < MOST_PARTS) {
        size_t start = end - 1;
        while (start && is_alnum(name[start - 1]) && !is_hump(name, start, length))
            start--;
        parts[count++] = (struct name_part){name + start, end - start};
        for (end = start; end && !is_alnum(name[end - 1]);)
            end--;
    }
    return count;
}

/* The grade of a name that ends with parts[0]. */
static enum secrecy grade_ending(const struct name_part *parts)
{
    if (ends_with_any(parts[0], passwords))
        return SECRET_ALWAYS;
    if (ends_with_any(parts[0], credentials))
        return SECRET_MOSTLY;
    if (ends_with_any(parts[0], "token")) {
        struct name_part before = {parts->text, parts->length - strlen("token")};
        return is_among(before.length ? before : parts[1], vocabulary) ? SECRET_IF_RANDOM
                                                                       : SECRET_MOSTLY;
    }
    if (is_among(parts[0], "pwd|dbpass|dbpw|sshpass|userpass"))
        return SECRET_MOSTLY;
    if (!is_among(parts[0], ambiguous))
        return is_among(parts[0], hints) ? SECRET_IF_RANDOM : SECRET_NEVER;
    if (is_among(parts[1], owners))
        return is_among(parts[0], "pass|pw") ? SECRET_ALWAYS : SECRET_MOSTLY;
    bool is_variable = is_upper(parts->text[parts->length - 1]);
    if (parts[1].length && !is_variable)
        return SECRET_IF_RANDOM;
    return is_among(parts[0], "pass|pw") ? SECRET_MOSTLY : SECRET_IF_ODD;
}

static enum secrecy at_most(enum secrecy grade, enum secrecy limit)
{
    return grade < limit ? grade : limit;
}

enum secrecy secret_words_grade(const char *name, size_t length)
{
    struct name_part parts[MOST_PARTS + 1] = {0};
    int count = split_name(name, length, parts);
    if (!count || is_among(parts[0], aspects))
        return SECRET_NEVER;
    enum secrecy grade = grade_ending(parts);
    for (int i = 1; i < count; i++) { /* "API_KEY_OPENAI" */
        enum secrecy inner = grade_ending(parts + i);
        if (i > 1 || !is_among(parts[0], forms))
            inner = at_most(inner, inner == SECRET_ALWAYS ? SECRET_IF_ODD : SECRET_IF_RANDOM);
        grade = inner > grade ? inner : grade;
    }
    return is_among(parts[count - 1], verbs) ? at_most(grade, SECRET_IF_RANDOM) : grade;
}

/* Values */

static bool consists_of(struct name_part value, const char *letters)
{
    for (size_t i = 0; i < value.length; i++)
        if (!strchr(letters, value.text[i]))
            return false;
    return true;
}

/* Words of people are short, and seldom have digits within: "layer1_norm", "resnet50". */
static bool looks_random(struct name_part value)
{
    enum { LONG_RUN = 24, SHORT_RUN = 8, MANY_CHANGES = 3, UUID_LENGTH = 36 };
    int run = 0, changes = 0;
    for (size_t i = 0; i < value.length; i++) {
        const char *at = value.text + i;
        run = is_alnum(*at) ? run + 1 : 0;
        changes = run > 1 ? changes + (is_digit(at[0]) != is_digit(at[-1])) : 0;
        if (run >= LONG_RUN || (run >= SHORT_RUN && changes >= MANY_CHANGES))
            return true;
    }
    return value.length == UUID_LENGTH && consists_of(value, "0123456789abcdefABCDEF-");
}

/* Base64 may begin with a slash too, but has no dot, and looks random. */
static bool is_path(struct name_part value)
{
    const char *dot = memrchr(value.text, '.', value.length);
    if (!memchr(value.text, '@', value.length) && dot &&
        is_among((struct name_part){dot + 1, value.text + value.length - dot - 1},
                 "json|yaml|yml|txt|pem|key|crt|pub|h5|dat|csv|conf|cfg"))
        return true;
    bool has_start = *value.text == '/' ||
                     (value.length > 1 && strchr(".~", *value.text) && strchr("./", value.text[1]));
    return has_start && !looks_random(value);
}

static bool is_small_number(struct name_part value)
{
    return value.length <= 3 && consists_of(value, "0123456789.-e");
}

/* Such as "<|endoftext|>", "</s>" and "[PAD]". */
static bool is_special_token(struct name_part value)
{
    return strchr("<[", *value.text) && strchr(">]", value.text[value.length - 1]) &&
           !looks_random(value);
}

bool secret_words_is_secret(enum secrecy grade, const char *text, size_t length)
{
    struct name_part value = {text, length};
    if (!grade || !length || is_among(value, "true|false|none|null|yes|no|on|off"))
        return false;
    if (grade == SECRET_ALWAYS)
        return true;
    if (is_path(value) || is_small_number(value) || is_special_token(value))
        return false;
    if (grade == SECRET_MOSTLY || looks_random(value))
        return true;
    return grade == SECRET_IF_ODD && length > 3 && !consists_of(value, "0123456789.,-e") &&
           !consists_of(value, "abcdefghijklmnopqrstuvwxyz_-.,/");
}

/* Tokens that are known by their beginning */

static const struct {
    const char *prefix;
    bool is_common; /* ordinary names may begin so too, as "hf_model" does */
} issuers[] = {
    {"ghp_"},
    {"gho_"},
    {"ghu_"},
    {"ghs_"},
    {"ghr_"},
    {"github_pat_"},
    {"glpat-"},
    {"dckr_pat_"},
    {"xoxb-"},
    {"xoxp-"},
    {"xoxa-"},
    {"xapp-"},
    {"sk-ant-"},
    {"sk-proj-"},
    {"sk_live_"},
    {"sk_test_"},
    {"nvapi-"},
    {"wandb_v1_"},
    {"pypi-AgE"},
    {"AIza"},
    {"ya29."},
    {"eyJ"},
    {"hooks.slack.com/services/"},
    {"discord.com/api/webhooks/"},
    {"hf_", true},
    {"sk-", true},
    {"gsk_", true},
    {"npm_", true},
    {"hvs.", true},
    {"AKIA", true},
    {"ASIA", true},
    {0},
};

size_t secret_words_token_length(const char *text)
{
    enum { SHORTEST = 16 };
    for (size_t i = 0; issuers[i].prefix; i++) {
        size_t start = strlen(issuers[i].prefix), end = start;
        if (strncmp(text, issuers[i].prefix, start) != 0)
            continue;
        while (is_alnum(text[end]))
            end++;
        if (issuers[i].is_common && end - start < SHORTEST)
            continue;
        const char *marks = text[start - 1] == '/' ? "_-./" : "_-.";
        while (text[end] && (is_alnum(text[end]) || strchr(marks, text[end])))
            end++;
        if (end - start >= SHORTEST)
            return end;
    }
    return 0;
}
