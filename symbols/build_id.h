/* GNU build ids, as the hexadecimal text that logs and timelines hold. Inline and free of
 * allocation, because the ranks use it too. */
#pragma once

#include <elf.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { BUILD_ID_SIZE = 2 * 32 + 1 };

/* Leaves the text alone if the id is too long for it. */
static inline void build_id_format(const uint8_t *bytes, size_t size, char text[BUILD_ID_SIZE])
{
    if (size > BUILD_ID_SIZE / 2)
        return;
    for (size_t i = 0; i < size; i++) {
        *text++ = "0123456789abcdef"[bytes[i] >> 4];
        *text++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *text = '\0';
}

/* `notes` is the content of a PT_NOTE segment. Leaves the text alone if that has no build id. */
static inline void build_id_read(const uint8_t *notes, const Elf64_Phdr *segment,
                                 char text[BUILD_ID_SIZE])
{
    size_t pad = segment->p_align == 8 ? 7 : 3;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= segment->p_filesz;) {
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, content = (name + note.n_namesz + pad) & ~pad;
        if (content + note.n_descsz > segment->p_filesz)
            return;
        if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(notes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            build_id_format(notes + content, note.n_descsz, text);
        at = (content + note.n_descsz + pad) & ~pad;
    }
}
