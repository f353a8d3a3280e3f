#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

size_t text_character_length(const char *text)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return 0;

    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    unsigned code = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void text_make_utf8(char *text)
{
    while (*text) {
        size_t length = text_character_length(text);
        if (!length)
            *text++ = '?';
        text += length;
    }
}

void text_make_printable(char *text)
{
    text_make_utf8(text);
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (*at < 0x20 || *at == 0x7f)
            *at = '?';
        else if (at[0] == 0xc2 && at[1] < 0xa0) /* the C1 controls */
            at[0] = at[1] = '?';
    }
}

static void put_word(FILE *out, const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+=/.,:@%";
    if (*text && !text[strspn(text, plain)]) {
        fputs(text, out);
        return;
    }
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", out);
        else
            fputc(*text, out);
    }
    fputc('\'', out);
}

char *text_shell_command(char *const *words)
{
    char *command = NULL;
    size_t length;
    FILE *out = open_memstream(&command, &length);
    if (!out)
        return NULL;
    for (size_t i = 0; words[i]; i++) {
        if (i)
            fputc(' ', out);
        put_word(out, words[i]);
    }
    fclose(out);
    return command;
}

char *text_shell_word(const char *text)
{
    return text_shell_command((char *const[]){(char *)text, NULL});
}

static int folded(char letter)
{
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter == '_' ? '-' : letter;
}

int text_distance(const char *a, const char *b)
{
    int row[256];
    int a_length = (int)strnlen(a, 255), b_length = (int)strnlen(b, 255);
    for (int j = 0; j < 256; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0];
        row[0] = i;
        for (int j = 1; j <= b_length; j++) {
            int replace = diagonal + (folded(a[i - 1]) != folded(b[j - 1]));
            int insert = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
            diagonal = row[j];
            row[j] = replace < insert ? replace : insert;
        }
    }
    return row[b_length];
}

static bool is_same(const char *text, size_t length, const char *word, size_t word_length)
{
    for (size_t i = 0; length == word_length && i < length; i++)
        if (folded(text[i]) != folded(word[i]))
            return false;
    return length == word_length;
}

bool text_is_word(const char *text, size_t length, const char *word)
{
    return is_same(text, length, word, strlen(word));
}

int text_place_among(const char *choices, const char *text, size_t length)
{
    for (; length && strchr(TEXT_BLANKS, *text); length--)
        text++;
    while (length && strchr(TEXT_BLANKS, text[length - 1]))
        length--;
    for (int place = 0; *choices; place++) {
        size_t known = strcspn(choices, "|");
        if (is_same(text, length, choices, known))
            return place;
        choices += known + (choices[known] == '|');
    }
    return -1;
}

int text_truth(const char *text)
{
    int place = text_place_among("0|1|no|yes|false|true|off|on", text, strlen(text));
    return place < 0 ? -1 : place % 2;
}
