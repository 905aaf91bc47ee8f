#include "symbolize/lua/parser.h"

#include "symbolize/lua/parser_state.h"

enum {
    MAX_TARGETS = 8 /* of one assignment, that name their values */
};

static const struct token self = {.kind = TOKEN_NAME, .text = "self", .size = 4};

static void parse_block(struct parser *parser);

bool parser_descend(struct parser *parser)
{
    while (parser->depth == PARSER_MAX_DEPTH && parser->token.kind != TOKEN_EOF)
        advance(parser);
    bool has_room = parser->depth < PARSER_MAX_DEPTH;
    parser->depth += has_room;
    return has_room;
}

static void note_statement(struct parser *parser, uint32_t first_line, uint32_t last_line)
{
    if (parser->facts && last_line > first_line)
        *ARRAY_PUSH(parser->facts->statements) = (struct line_range){first_line, last_line};
}

static void end_statement(struct parser *parser, uint32_t first_line)
{
    note_statement(parser, first_line, parser->previous.last_line);
}

static void declare(struct parser *parser, struct token name)
{
    if (!parser->facts)
        return;
    *ARRAY_PUSH(parser->locals) = name;
    if (!parser->is_stripped)
        *ARRAY_PUSH(parser->facts->required) =
            (struct source_fact){parser->first_line, fact_of_text(FACT_DECLARED, name.text, name.size)};
}

/* Reads `a, b, c` again, from where `lexer` stands, once they come into scope. */
static void declare_list(struct parser *parser, struct lexer lexer)
{
    struct token token;
    do {
        if ((token = lexer_next(&lexer)).kind == TOKEN_NAME)
            declare(parser, token);
    } while (token.kind == TOKEN_NAME && lexer_next(&lexer).kind == ',');
}

static struct lexer lexer_at_token(const struct parser *parser)
{
    return (struct lexer){parser->token.text, parser->lexer.end, parser->token.line};
}

static struct value parse_used_expression(struct parser *parser, unsigned flags)
{
    struct value value = parse_expression(parser, flags);
    note_constant(parser, REQUIRED, &value);
    return value;
}

static void parse_values(struct parser *parser, const struct text_span *targets, size_t target_count)
{
    size_t index = 0;
    do {
        struct value value = parse_used_expression(parser, 0);
        if (index < target_count && index < MAX_TARGETS)
            definitions_store(&parser->definitions, value.functions, targets[index]);
        index++;
    } while (accept(parser, ','));
}

static void parse_parameters(struct parser *parser, struct outline_function *function)
{
    if (function->is_method)
        declare(parser, self);
    function->parameter_count = function->is_method;
    bool is_list = accept(parser, '(') || accept(parser, '|');
    if (!is_list && accept(parser, TOKEN_OR))
        return;
    while (accept(parser, TOKEN_NAME)) {
        declare(parser, parser->previous);
        function->parameter_count++;
        if (!is_list || !accept(parser, ','))
            break;
    }
    function->is_vararg = accept(parser, TOKEN_DOTS);
    if (is_list && !accept(parser, ')'))
        accept(parser, '|');
}

static void parse_parameters_and_body(struct parser *parser, struct outline_function *function,
                                      unsigned flags)
{
    parse_parameters(parser, function);
    bool is_short = accept(parser, TOKEN_ARROW);
    if (is_short && !accept(parser, TOKEN_DO)) {
        uint32_t line = parser->previous.line;
        definitions_return(&parser->definitions, parse_used_expression(parser, flags).functions);
        end_statement(parser, line);
    } else {
        parse_block(parser);
        function->has_plain_end = accept(parser, TOKEN_END) && !is_short;
    }
    /* LuaJIT has read one token past a short function when it finishes it. */
    function->last_line = is_short ? parser->token.last_line : parser->previous.line;
    function->end = end_of_previous(parser);
}

static int compare_start(const void *start, const void *function)
{
    const char *text = start, *other = ((const struct outline_function *)function)->start;
    return (text > other) - (text < other);
}

/* A function's facts need nothing from inside its children, which are most of a main chunk. */
static bool skip_known_function(struct parser *parser, uint32_t first_line)
{
    const struct outline *outline = parser->known;
    const struct outline_function *function =
        outline && outline->functions.count
            ? bsearch(parser->token.text, outline->functions.items, outline->functions.count,
                      sizeof *function, compare_start)
            : NULL;
    if (!function || !function->has_plain_end || function->end > parser->lexer.end)
        return false;
    parser->lexer.next = function->end - strlen("end");
    parser->lexer.line = function->last_line;
    advance(parser);
    advance(parser);
    note_statement(parser, first_line, function->last_line);
    return true;
}

struct held_functions parse_function(struct parser *parser, uint32_t first_line, bool is_method,
                                     unsigned flags)
{
    if (skip_known_function(parser, first_line))
        return (struct held_functions){0};
    struct outline *outline = parser->definitions.outline;
    struct outline_function function = {.first_line = first_line,
                                        .parent = parser->function,
                                        .is_method = is_method,
                                        .start = parser->token.text,
                                        .start_line = parser->token.line};
    struct held_functions held = {0};
    if (outline) {
        if (function.parent)
            outline->functions.items[function.parent - 1].child_count++;
        *ARRAY_PUSH(outline->functions) = function;
        held = definitions_add(&parser->definitions);
        parser->function = held.first + 1;
    }
    struct text_facts *facts = parser->facts;
    parser->facts = NULL;
    parser->definitions.is_in_main_chunk = false;
    parse_parameters_and_body(parser, &function, flags);
    parser->facts = facts;
    parser->function = function.parent;
    parser->definitions.is_in_main_chunk = !function.parent;
    note_statement(parser, first_line, function.last_line);
    if (function.end < function.start)
        function.end = function.start;
    if (outline) {
        function.child_count = outline->functions.items[held.first].child_count;
        outline->functions.items[held.first] = function;
    }
    return held;
}

static void note_written(struct parser *parser, const struct value *target)
{
    if (target->kind == VALUE_LOCAL)
        note_name(parser, ALLOWED, FACT_WRITTEN, target->token);
}

static void parse_function_statement(struct parser *parser)
{
    uint32_t line = parser->previous.line;
    struct text_span name = {parser->token.text, parser->token.text};
    if (accept(parser, TOKEN_NAME)) {
        struct value first = value_of_name(parser);
        note_written(parser, &first);
    }
    bool is_method = false;
    while (!is_method && (accept(parser, '.') || (is_method = accept(parser, ':'))) &&
           accept(parser, TOKEN_NAME))
        note_name(parser, REQUIRED, FACT_TEXT, parser->previous);
    name.end = parser->token.text;
    definitions_store(&parser->definitions, parse_function(parser, line, is_method, 0), name);
}

static struct text_span span_of_previous(const struct parser *parser)
{
    return (struct text_span){parser->previous.text, end_of_previous(parser)};
}

static void parse_local(struct parser *parser)
{
    if (accept(parser, TOKEN_FUNCTION) && accept(parser, TOKEN_NAME)) {
        struct text_span name = span_of_previous(parser);
        declare(parser, parser->previous);
        definitions_store(&parser->definitions, parse_function(parser, parser->token.line, false, 0), name);
        return;
    }
    struct lexer names = lexer_at_token(parser);
    struct text_span targets[MAX_TARGETS];
    size_t count = 0;
    while (accept(parser, TOKEN_NAME)) {
        if (count < MAX_TARGETS)
            targets[count++] = span_of_previous(parser);
        if (!accept(parser, ','))
            break;
    }
    if (accept(parser, '='))
        parse_values(parser, targets, count);
    declare_list(parser, names);
}

static void parse_call_or_assignment(struct parser *parser)
{
    struct text_span targets[MAX_TARGETS];
    size_t count = 0;
    struct value target;
    do {
        target = parse_suffixed(parser, 0);
        note_written(parser, &target);
        if (count < MAX_TARGETS)
            targets[count++] = target.variable;
    } while (accept(parser, ','));
    if (accept(parser, '='))
        parse_values(parser, targets, count);
    else
        parse_compound_assignment(parser, target);
}

static void parse_condition(struct parser *parser)
{
    uint32_t line = parser->previous.line;
    struct value value = parse_expression(parser, 0);
    note_constant(parser, ALLOWED, &value);
    end_statement(parser, line);
}

static void parse_scope(struct parser *parser)
{
    size_t local_count = parser->locals.count;
    parse_block(parser);
    parser->locals.count = local_count;
}

static void parse_if(struct parser *parser)
{
    do {
        parse_condition(parser);
        accept(parser, TOKEN_THEN);
        parse_scope(parser);
    } while (accept(parser, TOKEN_ELSEIF));
    if (accept(parser, TOKEN_ELSE))
        parse_scope(parser);
}

static void parse_for(struct parser *parser)
{
    uint32_t line = parser->previous.line;
    struct lexer names = lexer_at_token(parser);
    while (accept(parser, TOKEN_NAME) && accept(parser, ','))
        continue;
    bool is_numeric = accept(parser, '=');
    accept(parser, TOKEN_IN);
    note_operation(parser, REQUIRED, is_numeric ? OPERATION_NUMERIC_FOR : OPERATION_GENERIC_FOR);
    if (is_numeric)
        note(parser, ALLOWED, fact_of_number(FACT_NUMBER, 1)); /* the step */
    parse_values(parser, NULL, 0);
    accept(parser, TOKEN_DO);
    end_statement(parser, line);
    declare_list(parser, names);
    parse_block(parser);
}

static bool ends_block(int kind)
{
    return kind == TOKEN_EOF || kind == TOKEN_END || kind == TOKEN_ELSE || kind == TOKEN_ELSEIF ||
           kind == TOKEN_UNTIL;
}

static void parse_return(struct parser *parser)
{
    if (ends_block(parser->token.kind) || parser->token.kind == ';')
        return;
    do
        definitions_return(&parser->definitions, parse_used_expression(parser, 0).functions);
    while (accept(parser, ','));
}

/* Reads the rest of a statement that has a block, and returns false for any other. */
static bool parse_block_statement(struct parser *parser)
{
    size_t local_count = parser->locals.count;
    bool is_repeat = accept(parser, TOKEN_REPEAT);
    if (is_repeat) {
        parse_block(parser);
        if (accept(parser, TOKEN_UNTIL))
            parse_condition(parser);
    } else if (accept(parser, TOKEN_IF)) {
        parse_if(parser);
    } else if (accept(parser, TOKEN_FOR)) {
        parse_for(parser);
    } else if (accept(parser, TOKEN_WHILE)) {
        parse_condition(parser);
        accept(parser, TOKEN_DO);
        parse_block(parser);
    } else if (accept(parser, TOKEN_DO)) {
        parse_block(parser);
    } else {
        return false;
    }
    if (!is_repeat)
        accept(parser, TOKEN_END);
    parser->locals.count = local_count;
    return true;
}

/* `goto`, `const` and `continue` are keywords only where a name could not stand. */
static bool parse_soft_keyword(struct parser *parser)
{
    bool is_goto = token_is(parser->token, "goto"), is_const = token_is(parser->token, "const");
    if (!is_goto && !is_const && !token_is(parser->token, "continue"))
        return false;
    int next = token_after_next(parser).kind;
    if (is_goto || is_const ? next != TOKEN_NAME && next != TOKEN_FUNCTION : !ends_block(next) && next != ';')
        return false;
    advance(parser);
    if (is_const)
        parse_local(parser);
    else if (is_goto)
        advance(parser);
    return true;
}

static void parse_simple_statement(struct parser *parser)
{
    if (accept(parser, TOKEN_FUNCTION))
        parse_function_statement(parser);
    else if (accept(parser, TOKEN_LOCAL))
        parse_local(parser);
    else if (accept(parser, TOKEN_RETURN))
        parse_return(parser);
    else if (accept(parser, TOKEN_LABEL))
        (void)(accept(parser, TOKEN_NAME) && accept(parser, TOKEN_LABEL));
    else if (parser->token.kind != TOKEN_NAME && parser->token.kind != '(')
        advance(parser); /* `break`, `;`, or what is no Lua */
    else if (!parse_soft_keyword(parser))
        parse_call_or_assignment(parser);
}

static void parse_block(struct parser *parser)
{
    if (!parser_descend(parser))
        return;
    while (!ends_block(parser->token.kind)) {
        uint32_t line = parser->token.line;
        if (!parse_block_statement(parser)) {
            parse_simple_statement(parser);
            end_statement(parser, line);
        }
    }
    parser->depth--;
}

static void parse_main_chunk(struct parser *parser, const struct outline *outline)
{
    lexer_init(&parser->lexer, outline->text, (size_t)(outline->end - outline->text));
    do {
        advance(parser);
        parse_block(parser);
    } while (parser->token.kind != TOKEN_EOF);
}

void parse_outline(struct outline *outline)
{
    struct parser parser = {.definitions = {.outline = outline, .is_in_main_chunk = true}};
    parse_main_chunk(&parser, outline);
    outline->line_count = parser.token.line;
    definitions_deinit(&parser.definitions);
}

struct text_facts parse_facts(const struct outline *outline, const struct outline_function *function,
                              bool is_stripped)
{
    struct text_facts facts = {0};
    struct parser parser = {.facts = &facts, .known = outline, .is_stripped = is_stripped};
    if (function) {
        struct outline_function copy = *function;
        parser.lexer = (struct lexer){function->start, function->end, function->start_line};
        parser.first_line = function->first_line;
        advance(&parser);
        parse_parameters_and_body(&parser, &copy, 0);
        /* A short function that ends this one has its instructions on the line of a token that
         * was cut off. */
        if (parser.previous.kind != TOKEN_END || *function->start != '(')
            note_statement(&parser, parser.previous.line, function->last_line);
    } else {
        parse_main_chunk(&parser, outline);
    }
    free(parser.locals.items);
    return facts;
}
