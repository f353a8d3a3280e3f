/* What tells a secret from an ordinary argument: its name, and the look of its value. Texts are
 * given by start and length, and need no final 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Which values are secret under a name. Each grade takes in those before it. */
enum secrecy {
    SECRET_NEVER,     /* --max-tokens, --password-file */
    SECRET_IF_RANDOM, /* --sort-key, --eos-token: only what looks generated */
    SECRET_IF_ODD,    /* --key, --auth: not a lowercase word, a number or a path */
    SECRET_MOSTLY,    /* --hf-token, --api-key: not a small number or a file */
    SECRET_ALWAYS,    /* --password: all but true, false and none */
};

/* The name may be spelled "--api-key", "wandb.api_key", "apiKey" or "OPENAI_APIKEY". */
enum secrecy secret_words_grade(const char *name, size_t length);

bool secret_words_is_secret(enum secrecy grade, const char *value, size_t length);

/* If `text` begins with a token that its issuer marks by a prefix, its length. Else 0. */
size_t secret_words_token_length(const char *text);
