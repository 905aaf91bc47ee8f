#include "symbolize/lua/definition_line.h"

#include "symbolize/lua/lexer.h"

uint32_t line_of_local(const char *text, size_t size, const char *name, uint32_t last_line)
{
    struct lexer lexer;
    lexer_init(&lexer, text, size);
    uint32_t line = 0;
    bool is_declared = false, follows_name = false, follows_function = false;
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_EOF && token.line <= last_line;) {
        if (is_declared && token_is(token, name))
            line = token.line;
        bool was_declared = is_declared;
        is_declared = token.kind == TOKEN_LOCAL || (follows_name && token.kind == ',') ||
                      (was_declared && token.kind == TOKEN_FUNCTION) ||
                      (follows_function && token.kind == '(');
        follows_name = was_declared && token.kind == TOKEN_NAME;
        follows_function = token.kind == TOKEN_FUNCTION || (follows_function && token.kind != '(');
    }
    return line;
}

uint32_t line_of_field(const char *text, size_t size, const char *name)
{
    struct lexer lexer;
    lexer_init(&lexer, text, size);
    struct token before = {0}, word = {0};
    for (struct token token; (token = lexer_next(&lexer)).kind != TOKEN_EOF; before = word, word = token) {
        if (word.kind == TOKEN_NAME && token.kind == '=' && token_is(word, name) &&
            before.kind != TOKEN_LOCAL)
            return word.line;
    }
    return 0;
}
