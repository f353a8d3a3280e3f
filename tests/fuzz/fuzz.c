#include "tests/fuzz/fuzz.h"

#include "base/memory.h"
#include "log/format.h"

void fuzz_fail(const char *file, int line, const char *promise)
{
    printf("%s:%d: expected %s\n", file, line, promise); /* the fuzzer closes stderr */
    fflush(stdout);
    abort();
}

int64_t input_number(struct input *input)
{
    uint8_t padded[LOG_PADDING] = {0};
    size_t left = input->end - input->at;
    int64_t number;
    memcpy(padded, input->at, left < sizeof padded ? left : sizeof padded);
    size_t length = format_get_number(padded, &number) - padded;
    input->at += length < left ? length : left;
    return number;
}

size_t input_choice(struct input *input, size_t count)
{
    return (uint64_t)input_number(input) % count;
}

char *input_text(struct input *input)
{
    char *text = memory_checked(strndup((const char *)input->at, input->end - input->at));
    input->at += strlen(text);
    input->at += input->at < input->end;
    return text;
}

void fuzz_write_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wxe");
    EXPECT(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
}
