/* Words in any letter case, and classes of ASCII characters. libc's functions for them follow the process's locale, in
 * which I may not go with i, so scripts/lint refuses them. */
#pragma once

#include <stdbool.h>
#include <string.h>

static inline bool jg_is_digit(char character) {
    return character >= '0' && character <= '9';
}

static inline int jg_lower_case(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

static inline bool jg_is_letter(char character) {
    return jg_lower_case(character) >= 'a' && jg_lower_case(character) <= 'z';
}

static inline bool jg_is_letter_or_digit(char character) {
    return jg_is_letter(character) || jg_is_digit(character);
}

static inline bool jg_is_hex_digit(char character) {
    return jg_is_digit(character) || (jg_lower_case(character) >= 'a' && jg_lower_case(character) <= 'f');
}

static inline bool jg_starts_with_word(const char *text, const char *word) {
    while (*word && jg_lower_case(*text) == jg_lower_case(*word)) ++text, ++word;
    return !*word;
}

static inline bool jg_is_word(const char *text, const char *word) {
    return jg_starts_with_word(text, word) && text[strlen(word)] == '\0';
}

/* As strstr. */
static inline char *jg_find_word(const char *text, const char *word) {
    for (; *text; ++text)
        if (jg_starts_with_word(text, word)) return (char *)text;
    return NULL;
}
