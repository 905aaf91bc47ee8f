/* Follows LuaJIT in the precedence of operators and in which constants it folds. */
#include <math.h>

#include "symbolize/lua/parser_state.h"

enum {
    UNARY_PRECEDENCE = 12
};

struct binary_operator {
    int token;
    uint8_t left, right; /* its precedence towards each operand */
    enum operation operation;
};

static const struct binary_operator binary_operators[] = {
    ['+'] = {'+', 10, 10, OPERATION_ADD},
    ['-'] = {'-', 10, 10, OPERATION_SUBTRACT},
    ['*'] = {'*', 11, 11, OPERATION_MULTIPLY},
    ['/'] = {'/', 11, 11, OPERATION_DIVIDE},
    ['%'] = {'%', 11, 11, OPERATION_MODULO},
    ['^'] = {'^', 14, 13, OPERATION_POWER},
    [TOKEN_CONCAT] = {TOKEN_CONCAT, 9, 8, OPERATION_CONCAT},
    [TOKEN_SHIFT_LEFT] = {TOKEN_SHIFT_LEFT, 7, 7, OPERATION_BITS},
    [TOKEN_SHIFT_RIGHT] = {TOKEN_SHIFT_RIGHT, 7, 7, OPERATION_BITS},
    [TOKEN_SHIFT_ARITHMETIC] = {TOKEN_SHIFT_ARITHMETIC, 7, 7, OPERATION_BITS},
    ['&'] = {'&', 6, 6, OPERATION_BITS},
    ['~'] = {'~', 5, 5, OPERATION_BITS},
    ['|'] = {'|', 4, 4, OPERATION_BITS},
    ['<'] = {'<', 3, 3, OPERATION_LESS},
    ['>'] = {'>', 3, 3, OPERATION_LESS},
    [TOKEN_LESS_EQUAL] = {TOKEN_LESS_EQUAL, 3, 3, OPERATION_LESS_EQUAL},
    [TOKEN_GREATER_EQUAL] = {TOKEN_GREATER_EQUAL, 3, 3, OPERATION_LESS_EQUAL},
    [TOKEN_EQUAL] = {TOKEN_EQUAL, 3, 3, OPERATION_EQUAL},
    [TOKEN_NOT_EQUAL] = {TOKEN_NOT_EQUAL, 3, 3, OPERATION_EQUAL},
    /* These three choose between their operands, and only `??` compares. */
    [TOKEN_AND] = {TOKEN_AND, 2, 2, OPERATION_EQUAL},
    [TOKEN_OR] = {TOKEN_OR, 1, 1, OPERATION_EQUAL},
    [TOKEN_COALESCE] = {TOKEN_COALESCE, 1, 1, OPERATION_EQUAL},
};

static const struct binary_operator *binary_operator_of(int token)
{
    return (size_t)token < COUNT_OF(binary_operators) && binary_operators[token].left
               ? &binary_operators[token]
               : NULL;
}

void note(struct parser *parser, enum need need, uint32_t hash)
{
    if (!parser->facts)
        return;
    fact_list *list = need == REQUIRED ? &parser->facts->required : &parser->facts->allowed;
    *ARRAY_PUSH(*list) = (struct source_fact){parser->previous.last_line, hash};
}

void note_name(struct parser *parser, enum need need, enum fact_kind kind, struct token name)
{
    if (parser->facts)
        note(parser, need, fact_of_text(kind, name.text, name.size));
}

void note_operation(struct parser *parser, enum need need, enum operation operation)
{
    if (parser->facts)
        note(parser, need, fact_of_number(FACT_OPERATION, operation));
}

void note_constant(struct parser *parser, enum need need, const struct value *value)
{
    char text[PROTOTYPE_MAX_CONSTANT_TEXT];
    if (parser->facts && value->kind == VALUE_NUMBER)
        note(parser, need, fact_of_number(FACT_NUMBER, value->number));
    else if (parser->facts && value->kind == VALUE_STRING)
        note(parser, need, fact_of_text(FACT_TEXT, text, token_string(value->token, text, sizeof text)));
}

/* The outcome of a test may be loaded as either. */
static void allow_booleans(struct parser *parser)
{
    for (int value = 0; parser->facts && value < 2; value++)
        note(parser, ALLOWED, fact_of_number(FACT_BOOLEAN, value));
}

static bool is_constant(const struct value *value)
{
    return value->kind >= VALUE_PRIMITIVE;
}

struct value value_of_name(struct parser *parser)
{
    struct token name = parser->previous;
    struct value value = {.token = name, .variable = {name.text, name.text + name.size}};
    for (size_t i = parser->facts ? parser->locals.count : 0; i-- && value.kind != VALUE_LOCAL;) {
        struct token local = parser->locals.items[i];
        if (local.size == name.size && !memcmp(local.text, name.text, name.size))
            value.kind = VALUE_LOCAL;
    }
    if (value.kind == VALUE_LOCAL)
        note_name(parser, ALLOWED, FACT_READ, name);
    else
        note_name(parser, parser->is_stripped ? ALLOWED : REQUIRED, FACT_TEXT, name);
    return value;
}

/* Whether an expression that begins at `start` is no more than `codes.add`. */
static bool is_dotted_name(struct text_span variable, const char *start)
{
    for (const char *at = variable.start; at < variable.end; at++) {
        if (!is_word_byte(*at) && *at != '.')
            return false;
    }
    return variable.start == start;
}

/* Reads `[key]`. Returns its text if that can be part of a name. */
static struct text_span parse_index(struct parser *parser, enum need need)
{
    const char *start = parser->token.text;
    advance(parser);
    const char *inside = parser->token.text;
    struct value key = parse_expression(parser, 0);
    note_constant(parser, need, &key);
    bool is_plain =
        is_constant(&key) ? parser->previous.text == inside : is_dotted_name(key.variable, inside);
    return accept(parser, ']') && is_plain ? (struct text_span){start, end_of_previous(parser)}
                                           : (struct text_span){0};
}

/* Constant fields go into a template table, of which the bytecode shows nothing. */
static void parse_field(struct parser *parser, struct value *table, uint32_t *item_count)
{
    struct text_span key = {0};
    uint32_t item = 0;
    if (parser->token.kind == '[') {
        key = parse_index(parser, ALLOWED);
        accept(parser, '=');
    } else if (parser->token.kind == TOKEN_NAME && is_followed_by(parser, '=', '=')) {
        advance(parser);
        note_name(parser, ALLOWED, FACT_TEXT, parser->previous);
        key = (struct text_span){parser->previous.text, end_of_previous(parser)};
        advance(parser);
    } else {
        item = ++*item_count;
    }
    struct value value = parse_expression(parser, 0);
    note_constant(parser, ALLOWED, &value);
    if (item)
        note_constant(parser, ALLOWED, &(struct value){.kind = VALUE_NUMBER, .number = item});
    if (value.kind == VALUE_STRING && table->token.kind != TOKEN_STRING)
        table->token = value.token;
    table->functions = definitions_merge(&parser->definitions, table->functions,
                                         definitions_put(&parser->definitions, value.functions, key, item));
}

static struct value parse_table(struct parser *parser)
{
    struct value table = {0};
    uint32_t item_count = 0;
    advance(parser);
    note_operation(parser, REQUIRED, OPERATION_TABLE);
    while (parser->token.kind != '}') {
        parse_field(parser, &table, &item_count);
        if (!accept(parser, ',') && !accept(parser, ';'))
            break;
    }
    accept(parser, '}');
    return table;
}

static void pass(struct parser *parser, struct call *call, struct value argument)
{
    note_constant(parser, REQUIRED, &argument);
    definitions_pass(&parser->definitions, call, argument.functions, argument.variable,
                     is_constant(&argument));
    /* A table labels what follows it, as in `route({ path = "/cart" }, function`. */
    if (argument.token.kind == TOKEN_STRING)
        call_add_label(call, argument.token);
}

static struct value parse_call(struct parser *parser, struct text_span callee, bool is_method)
{
    struct call call = {.callee = callee, .is_method = is_method};
    if (parser->token.kind == '{') {
        pass(parser, &call, parse_table(parser));
    } else if (accept(parser, TOKEN_STRING)) {
        pass(parser, &call, (struct value){.kind = VALUE_STRING, .token = parser->previous});
    } else if (accept(parser, '(') && !accept(parser, ')')) {
        do
            pass(parser, &call, parse_expression(parser, 0));
        while (accept(parser, ','));
        accept(parser, ')');
    }
    note_operation(parser, REQUIRED, OPERATION_CALL);
    struct value result = {.functions = definitions_finish_call(&parser->definitions, &call)};
    int next = parser->token.kind;
    bool is_curried = call.label_count && !call.variable_count && (next == '(' || next == '{');
    if (callee.start && is_curried)
        result.variable = (struct text_span){callee.start, end_of_previous(parser)};
    return result;
}

/* Reads the name after `.` or `:`. */
static struct text_span parse_member(struct parser *parser, struct text_span object)
{
    if (!accept(parser, TOKEN_NAME))
        return (struct text_span){0};
    note_name(parser, REQUIRED, FACT_TEXT, parser->previous);
    return (struct text_span){object.start ? object.start : parser->previous.text, end_of_previous(parser)};
}

static bool accept_safe_dot(struct parser *parser)
{
    bool is_next = accept(parser, TOKEN_SAFE_DOT);
    if (is_next)
        note_operation(parser, ALLOWED, OPERATION_EQUAL);
    return is_next;
}

/* Returns false if no field, index or call follows. */
static bool parse_suffix(struct parser *parser, struct value *value, unsigned flags)
{
    bool is_safe = accept_safe_dot(parser);
    struct value object = *value;
    int kind = parser->token.kind;
    if (kind == '[') {
        struct text_span index = parse_index(parser, REQUIRED);
        *value = (struct value){.variable = index};
        if (index.start && object.variable.start)
            value->variable.start = object.variable.start;
    } else if (kind == '(' || kind == '{' || kind == TOKEN_STRING) {
        *value = parse_call(parser, object.variable, false);
    } else if (!(flags & NO_METHOD_CALL) && accept(parser, ':')) {
        struct text_span method = parse_member(parser, object.variable);
        accept_safe_dot(parser);
        *value = parse_call(parser, method, true);
    } else if (is_safe || accept(parser, '.')) {
        *value = (struct value){.variable = parse_member(parser, object.variable)};
    } else {
        return false;
    }
    note_constant(parser, REQUIRED, &object);
    return true;
}

struct value parse_suffixed(struct parser *parser, unsigned flags)
{
    struct value value = {0};
    if (accept(parser, TOKEN_NAME)) {
        value = value_of_name(parser);
    } else if (accept(parser, '(')) {
        value = parse_expression(parser, 0);
        value.variable = (struct text_span){0};
        accept(parser, ')');
    } else {
        return value;
    }
    while (parse_suffix(parser, &value, flags))
        continue;
    return value;
}

static struct value parse_simple(struct parser *parser, unsigned flags)
{
    struct value value = {0};
    int kind = parser->token.kind;
    if (accept(parser, TOKEN_NUMBER)) {
        value.kind =
            !parser->facts || token_number(parser->previous, &value.number) ? VALUE_NUMBER : VALUE_CDATA;
    } else if (accept(parser, TOKEN_STRING)) {
        value = (struct value){.kind = VALUE_STRING, .token = parser->previous};
    } else if (accept(parser, TOKEN_NIL) || accept(parser, TOKEN_TRUE) || accept(parser, TOKEN_FALSE)) {
        value.kind = VALUE_PRIMITIVE;
        if (kind != TOKEN_NIL)
            note(parser, ALLOWED, fact_of_number(FACT_BOOLEAN, kind == TOKEN_TRUE));
    } else if (kind == '{') {
        value = parse_table(parser);
    } else if (accept(parser, TOKEN_FUNCTION) || kind == '|' || token_is(parser->token, "||") ||
               (kind == TOKEN_NAME && is_followed_by(parser, '-', TOKEN_ARROW))) {
        value.functions = parse_function(parser, parser->token.line, false, flags);
    } else if (!accept(parser, TOKEN_DOTS)) {
        value = parse_suffixed(parser, flags);
    }
    return value;
}

static uint32_t bits_of(double number)
{
    double low = fmod(nearbyint(number), 0x1p32);
    return isfinite(low) ? (uint32_t)(int64_t)low : 0;
}

static double folded(int token, double a, double b)
{
    switch (token) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    case '%':
        return a - floor(a / b) * b;
    case '^':
        return pow(a, b);
    case '&':
        return (int32_t)(bits_of(a) & bits_of(b));
    case '|':
        return (int32_t)(bits_of(a) | bits_of(b));
    case '~':
        return (int32_t)(bits_of(a) ^ bits_of(b));
    case TOKEN_SHIFT_LEFT:
        return (int32_t)(bits_of(a) << bits_of(b) % 32);
    case TOKEN_SHIFT_RIGHT:
        return (int32_t)(bits_of(a) >> bits_of(b) % 32);
    case TOKEN_SHIFT_ARITHMETIC:
        return (int32_t)bits_of(a) >> bits_of(b) % 32;
    default:
        return NAN;
    }
}

static struct value apply_unary(struct parser *parser, int token, struct value operand)
{
    bool is_arithmetic = token == '-' || token == '~';
    if (is_arithmetic && operand.kind == VALUE_NUMBER && (token == '~' || operand.number != 0))
        return (struct value){.kind = VALUE_NUMBER,
                              .number = token == '~' ? (int32_t)~bits_of(operand.number) : -operand.number};
    note_constant(parser, token == TOKEN_NOT ? ALLOWED : REQUIRED, &operand);
    bool is_cdata = is_arithmetic && operand.kind == VALUE_CDATA;
    if (token == TOKEN_NOT)
        allow_booleans(parser);
    else
        note_operation(parser, is_cdata ? ALLOWED : REQUIRED,
                       token == '#'   ? OPERATION_LENGTH
                       : token == '-' ? OPERATION_NEGATE
                                      : OPERATION_BITS);
    return (struct value){.kind = is_cdata ? VALUE_CDATA : VALUE_OTHER};
}

static struct value choose(struct parser *parser, struct value left, struct value right)
{
    note_constant(parser, ALLOWED, &left);
    note_constant(parser, ALLOWED, &right);
    return (struct value){.functions =
                              definitions_merge(&parser->definitions, left.functions, right.functions)};
}

static struct value apply_binary(struct parser *parser, const struct binary_operator *binary,
                                 struct value left, struct value right)
{
    int token = binary->token;
    enum operation operation = binary->operation;
    if (token == TOKEN_COALESCE)
        note_operation(parser, ALLOWED, operation);
    if (token == TOKEN_AND || token == TOKEN_OR || token == TOKEN_COALESCE) {
        /* With a constant on the left, the right one may be all that is left. */
        if (is_constant(&left) && right.kind == VALUE_LOCAL)
            note_name(parser, ALLOWED, FACT_LEFT_OPERAND, right.token);
        return choose(parser, left, right);
    }
    double number = left.kind == VALUE_NUMBER && right.kind == VALUE_NUMBER
                        ? folded(token, left.number, right.number)
                        : NAN;
    if (!isnan(number) && !(number == 0 && signbit(number)))
        return (struct value){.kind = VALUE_NUMBER, .number = number};

    bool may_fold = operation == OPERATION_BITS && is_constant(&left) && is_constant(&right);
    note_constant(parser, may_fold ? ALLOWED : REQUIRED, &left);
    note_constant(parser, may_fold ? ALLOWED : REQUIRED, &right);
    /* One instruction concatenates any number of values. */
    note_operation(parser, may_fold || operation == OPERATION_CONCAT ? ALLOWED : REQUIRED, operation);
    const struct value *first = token == '>' || token == TOKEN_GREATER_EQUAL ? &right : &left;
    if (first->kind == VALUE_LOCAL)
        note_name(parser, ALLOWED, FACT_LEFT_OPERAND, first->token);
    if (operation >= OPERATION_LESS && operation <= OPERATION_EQUAL)
        allow_booleans(parser);
    return (struct value){.kind = may_fold ? VALUE_CDATA : VALUE_OTHER};
}

/* Reads operators as long as they bind more tightly than `limit`. */
static struct value parse_operators(struct parser *parser, uint8_t limit, unsigned flags)
{
    if (!parser_descend(parser))
        return (struct value){0};
    int kind = parser->token.kind;
    struct value value;
    if (accept(parser, TOKEN_NOT) || accept(parser, '-') || accept(parser, '#') || accept(parser, '~'))
        value = apply_unary(parser, kind, parse_operators(parser, UNARY_PRECEDENCE, flags));
    else
        value = parse_simple(parser, flags);
    for (const struct binary_operator *binary;
         (binary = binary_operator_of(parser->token.kind)) && binary->left > limit;) {
        advance(parser);
        value = apply_binary(parser, binary, value, parse_operators(parser, binary->right, flags));
    }
    parser->depth--;
    return value;
}

struct value parse_expression(struct parser *parser, unsigned flags)
{
    struct value value = parse_operators(parser, 0, flags);
    if (!accept(parser, '?') || !parser_descend(parser))
        return value;
    note_constant(parser, ALLOWED, &value);
    struct value chosen = parse_expression(parser, NO_METHOD_CALL);
    accept(parser, ':');
    value = choose(parser, chosen, parse_expression(parser, 0));
    parser->depth--;
    return value;
}

void parse_compound_assignment(struct parser *parser, struct value target)
{
    bool is_exclusive_or = accept(parser, TOKEN_NOT_EQUAL);
    const struct binary_operator *binary = binary_operator_of(is_exclusive_or ? '~' : parser->token.kind);
    if (!binary)
        return;
    /* The target is both read and written, so its last name or key counts twice. */
    size_t count = parser->facts && target.kind != VALUE_LOCAL ? parser->facts->required.count : 0;
    if (count)
        note(parser, ALLOWED, parser->facts->required.items[count - 1].hash);
    if (!is_exclusive_or) {
        advance(parser);
        accept(parser, '=');
    }
    apply_binary(parser, binary, target, parse_expression(parser, 0));
}
