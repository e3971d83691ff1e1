/* From text to a program, by recursive descent. Equal values become one node as they are read, and the nodes are then
 * put in the order in which the outputs need them. */
#include "core/program_text.h"

#include "core/real.h"
#include "core/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_DEPTH = 64, MAX_LOCALS = 64, NONE = -1 };
#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

typedef struct name {
    char text[JG_PROGRAM_NAME_BYTES];
    const char *at;
} name;

typedef struct local {
    name name;
    int node;
    bool is_used;
} local;

typedef struct parser {
    const char *text, *next;
    int depth, open_parentheses;
    jg_error *error;

    jitgemm_epilogue draft; /* its nodes are only the values, in the order of reading */
    bool uses_accumulator;
    jg_node stores[JG_MAX_STORES], amax, result; /* each has a code of 0 until it is read */
    local locals[MAX_LOCALS];
    int local_count;
} parser;

#define REFUSE(p, at, format, ...)                                                                                     \
    JG_INVALID((p)->error, "epilogue, at character %d: " format, (int)((at) - (p)->text) + 1, __VA_ARGS__)

/* ---- Tokens ---- */

/* Moves past those characters, and past the no-break spaces that text from a web page or a spreadsheet has. */
static const char *skip(parser *p, const char *blanks) {
    static const char no_break_space[] = "\u00a0";
    while (strncmp(p->next += strspn(p->next, blanks), no_break_space, strlen(no_break_space)) == 0)
        p->next += strlen(no_break_space);
    return p->next;
}

/* A line break ends a statement, unless a parenthesis is open. */
static const char *peek(parser *p) {
    return skip(p, p->open_parentheses ? " \t\r\n" : " \t\r");
}

static bool take(parser *p, char sign) {
    if (*peek(p) != sign) return false;
    ++p->next;
    p->open_parentheses += (sign == '(') - (sign == ')');
    return true;
}

static jitgemm_status refuse_next(parser *p, const char *wanted) {
    const unsigned char found = (unsigned char)*peek(p);
    if (found == '\0') return REFUSE(p, p->next, "expected %s, but the text ends", wanted);
    if (found < ' ' || found > '~') return REFUSE(p, p->next, "expected %s, not the byte 0x%02x", wanted, found);
    return REFUSE(p, p->next, "expected %s, not '%c'", wanted, found);
}

static bool is_at_name(parser *p) {
    return strspn(peek(p), LETTERS) > 0;
}

static jitgemm_status read_name(parser *p, const char *wanted, name *read) {
    if (!is_at_name(p)) return refuse_next(p, wanted);
    const size_t length = strspn(p->next, LETTERS DIGITS);
    if (length >= sizeof read->text)
        return REFUSE(p, p->next, "a name has at most %d characters", JG_PROGRAM_NAME_BYTES - 1);
    *read = (name){.at = p->next};
    memcpy(read->text, p->next, length);
    p->next += length;
    return JITGEMM_OK;
}

static bool is_word(const name *read, const char *word) {
    return jg_is_word(read->text, word);
}

static bool is_accumulator(const name *read) {
    return is_word(read, "acc") || is_word(read, "acc_gate") || is_word(read, "acc_up");
}

/* The longest operator of two arguments that comes next, or NONE. */
static int peek_operator(parser *p) {
    int found = NONE;
    for (int code = 0; code < JG_OPERATIONS; ++code) {
        const jg_operation *operation = &jg_operations[code];
        const size_t length = strlen(operation->spelling);
        if (operation->precedence && operation->arity == 2 && strncmp(peek(p), operation->spelling, length) == 0 &&
            (found == NONE || length > strlen(jg_operations[found].spelling)))
            found = code;
    }
    return found;
}

/* ---- Values ---- */

static jitgemm_status add_node(parser *p, const char *at, jg_node node, int *place) {
    jg_program *program = &p->draft.program;
    *place = jg_node_find(program->nodes, program->node_count, node);
    if (*place == JG_MAX_PROGRAM_VALUES)
        return REFUSE(p, at, "a program has at most %d distinct values", JG_MAX_PROGRAM_VALUES);
    if (*place == program->node_count) program->nodes[program->node_count++] = node;
    return JITGEMM_OK;
}

static jitgemm_status add_literal(parser *p, const char *at, double value, int *place) {
    jg_program *program = &p->draft.program;
    const int index = jg_literal_find(program->literals, program->literal_count, value);
    if (index == JG_MAX_PROGRAM_LITERALS)
        return REFUSE(p, at, "a program has at most %d distinct literals", JG_MAX_PROGRAM_LITERALS);
    if (index == program->literal_count) program->literals[program->literal_count++] = value;
    return add_node(p, at, (jg_node){JG_NODE_LITERAL, {index}}, place);
}

static bool is_at_literal(parser *p) {
    const char *at = peek(p);
    return strspn(at + (*at == '.'), DIGITS) > 0 || (strspn(at, LETTERS DIGITS) == 3 && jg_starts_with_word(at, "inf"));
}

static jitgemm_status read_literal(parser *p, double sign, int *place) {
    const char *at = peek(p);
    const bool is_infinity = is_at_name(p);
    char *end;
    const double value = jg_read_real(at, &end);
    p->next = end;
    if (strspn(end, LETTERS DIGITS ".") > 0) return REFUSE(p, end, "a number cannot go on with '%c'", *end);
    if (isinf(value) && !is_infinity) return REFUSE(p, at, "the number is too large; write %s for infinity", "inf");
    return add_literal(p, at, sign * value, place);
}

/* The negative of a literal is a literal, which takes the place of one that was read only for it. */
static jitgemm_status add_negative(parser *p, const char *at, int known_nodes, int *place) {
    jg_program *program = &p->draft.program;
    const jg_node node = program->nodes[*place];
    if (node.code != JG_NODE_LITERAL) return add_node(p, at, (jg_node){JG_OP_NEGATE, {*place}}, place);
    const double value = program->literals[node.arguments[0]];
    if (*place >= known_nodes) --program->node_count, --program->literal_count;
    return add_literal(p, at, -value, place);
}

/* ---- Names ---- */

static local *find_local(parser *p, const name *read) {
    for (int index = p->local_count - 1; index >= 0; --index)
        if (strcmp(p->locals[index].name.text, read->text) == 0) return &p->locals[index];
    return NULL;
}

/* The count of operands if there is none of that name. */
static int find_operand(const parser *p, const name *read) {
    int index = 0;
    while (index < p->draft.program.operand_count && strcmp(p->draft.names[index], read->text) != 0) ++index;
    return index;
}

static jitgemm_status declare(parser *p, const name *owner, const char *at, jitgemm_extent extent, jitgemm_type type) {
    jg_program_operand *operand = &p->draft.program.operands[find_operand(p, owner)];
    if (extent && operand->extent && operand->extent != extent)
        return REFUSE(p, at, "'%s' cannot be both a %s and a %s", owner->text, jg_extent_name(operand->extent),
                      jg_extent_name(extent));
    if (type && operand->type && operand->type != type)
        return REFUSE(p, at, "'%s' cannot be both %s and %s", owner->text, jg_type_name(operand->type),
                      jg_type_name(type));
    if (extent) operand->extent = extent;
    if (type) operand->type = type;
    return JITGEMM_OK;
}

/* Reads what may follow an operand's name: its extent and its type. */
static jitgemm_status add_operand(parser *p, const name *read, int *index) {
    static const char *const wanted = "scalar, row, column, matrix or a floating type";
    *index = find_operand(p, read);
    if (*index == JG_MAX_PROGRAM_OPERANDS)
        return REFUSE(p, read->at, "a program has at most %d operands", JG_MAX_PROGRAM_OPERANDS);
    if (*index == p->draft.program.operand_count)
        memcpy(p->draft.names[p->draft.program.operand_count++], read->text, sizeof read->text);
    for (name word = {0}; take(p, ':');) {
        JG_TRY(read_name(p, wanted, &word));
        const jitgemm_extent extent = jg_extent_named(word.text);
        const jitgemm_type type = jg_type_named(word.text);
        if (!extent && (!type || !jg_type_is_float(type)))
            return REFUSE(p, word.at, "expected %s, not '%s'", wanted, word.text);
        JG_TRY(declare(p, read, word.at, extent, type));
    }
    return JITGEMM_OK;
}

static jitgemm_status add_accumulator(parser *p, const name *read, int *place) {
    const bool is_gated = !is_word(read, "acc");
    if (p->uses_accumulator && p->draft.program.is_gated != is_gated)
        return REFUSE(p, read->at, "a program has either acc, or acc_gate and acc_up, and so no '%s'", read->text);
    p->uses_accumulator = true;
    p->draft.program.is_gated = is_gated;
    return add_node(p, read->at, (jg_node){JG_NODE_ACCUMULATOR, {is_word(read, "acc_up")}}, place);
}

static jitgemm_status add_named_value(parser *p, const name *read, int *place) {
    if (is_accumulator(read)) return add_accumulator(p, read, place);
    local *named = find_local(p, read);
    if (named) {
        named->is_used = true;
        *place = named->node;
        return JITGEMM_OK;
    }
    int index;
    JG_TRY(add_operand(p, read, &index));
    if (p->amax.code && p->amax.arguments[0] == JG_PROGRAM_OPERAND + index)
        return REFUSE(p, read->at, "'%s' is overwritten by amax, and cannot be read", read->text);
    p->draft.program.operands[index].is_read = true;
    return add_node(p, read->at, (jg_node){JG_NODE_OPERAND, {JG_PROGRAM_OPERAND + index}}, place);
}

/* ---- Expressions ---- */

static jitgemm_status read_expression(parser *p, int least_precedence, int *place);

static jitgemm_status read_call(parser *p, const name *function, int *place) {
    jg_node node = {0};
    while (node.code < JG_OPERATIONS && !is_word(function, jg_operations[node.code].spelling)) ++node.code;
    if (is_word(function, "store") || is_word(function, "amax"))
        return REFUSE(p, function->at, "%s is a statement of its own, and has no value", function->text);
    if (node.code == JG_OPERATIONS) return REFUSE(p, function->at, "there is no function '%s'", function->text);
    const int arity = jg_operations[node.code].arity;
    int count = 0;
    for (bool has_more = *peek(p) != ')'; has_more && count <= arity; has_more = take(p, ','), ++count) {
        JG_TRY(read_expression(p, 0, place));
        if (count < arity) node.arguments[count] = *place;
    }
    if (count <= arity && !take(p, ')')) return refuse_next(p, "an operator, ',' or ')'");
    if (count != arity) return REFUSE(p, function->at, "%s takes %d argument%s", function->text, JG_COUNTED(arity));
    return add_node(p, function->at, node, place);
}

static jitgemm_status read_term(parser *p, int *place) {
    skip(p, " \t\r\n");
    const char *at = p->next;
    if (is_at_literal(p)) return read_literal(p, 1, place);
    if (take(p, '-')) {
        const int known_nodes = p->draft.program.node_count;
        if (is_at_literal(p)) return read_literal(p, -1, place);
        JG_TRY(read_expression(p, jg_operations[JG_OP_NEGATE].precedence, place));
        return add_negative(p, at, known_nodes, place);
    }
    if (take(p, '(')) {
        JG_TRY(read_expression(p, 0, place));
        return take(p, ')') ? JITGEMM_OK : refuse_next(p, "an operator or ')'");
    }
    name read = {0};
    JG_TRY(read_name(p, "a value", &read));
    return take(p, '(') ? read_call(p, &read, place) : add_named_value(p, &read, place);
}

/* Only a term's own parenthesis or sign counts as nesting: the right side of an operator has a higher precedence, and
 * so ends by itself. */
static jitgemm_status read_expression(parser *p, int least_precedence, int *place) {
    if (p->depth++ > MAX_DEPTH) return REFUSE(p, peek(p), "a program is nested at most %d deep", MAX_DEPTH);
    JG_TRY(read_term(p, place));
    --p->depth;
    bool has_compared = false;
    for (int code; (code = peek_operator(p)) != NONE && jg_operations[code].precedence >= least_precedence;) {
        const char *at = p->next, *spelling = jg_operations[code].spelling;
        if (has_compared) return REFUSE(p, at, "comparisons do not chain: put parentheses before '%s'", spelling);
        has_compared = jg_operations[code].precedence == jg_operations[JG_OP_LESS].precedence;
        p->next += strlen(spelling);
        int right;
        JG_TRY(read_expression(p, jg_operations[code].precedence + 1, &right));
        JG_TRY(add_node(p, at, (jg_node){code, {*place, right}}, place));
    }
    return JITGEMM_OK;
}

/* ---- Statements ---- */

static jitgemm_status read_output(parser *p, const name *statement) {
    const bool is_amax = is_word(statement, "amax");
    jg_node *output = is_amax ? &p->amax : &p->stores[0];
    while (!is_amax && output->code && output < p->stores + JG_MAX_STORES - 1) ++output;
    if (output->code)
        return REFUSE(p, statement->at, "a program has at most %d of %s", is_amax ? 1 : JG_MAX_STORES, statement->text);

    name target = {0};
    int index, value;
    JG_TRY(read_name(p, "an operand's name", &target));
    if (is_accumulator(&target) || is_word(&target, "inf") || find_local(p, &target))
        return REFUSE(p, target.at, "'%s' is a value, and only an operand can be written", target.text);
    JG_TRY(add_operand(p, &target, &index));
    if (!take(p, ',')) return refuse_next(p, "','");
    JG_TRY(read_expression(p, 0, &value));
    if (!take(p, ')')) return refuse_next(p, "an operator or ')'");

    jg_program_operand *operand = &p->draft.program.operands[index];
    if (operand->is_written) return REFUSE(p, target.at, "'%s' is written twice", target.text);
    if (is_amax && operand->is_read)
        return REFUSE(p, target.at, "'%s' is overwritten by amax, and cannot be read", target.text);
    operand->is_written = true;
    *output = (jg_node){is_amax ? JG_NODE_AMAX : JG_NODE_STORE, {JG_PROGRAM_OPERAND + index, value}};
    return declare(p, &target, target.at, is_amax ? JITGEMM_EXTENT_SCALAR : JITGEMM_EXTENT_MATRIX,
                   is_amax ? JITGEMM_F32 : 0);
}

static jitgemm_status read_definition(parser *p, const name *defined) {
    if (p->local_count == MAX_LOCALS) return REFUSE(p, defined->at, "a program names at most %d values", MAX_LOCALS);
    int value;
    JG_TRY(read_expression(p, 0, &value));
    if (is_accumulator(defined) || is_word(defined, "inf") || find_operand(p, defined) < p->draft.program.operand_count)
        return REFUSE(p, defined->at, "'%s' has a meaning already: give the value another name", defined->text);
    p->locals[p->local_count++] = (local){*defined, value, false};
    return JITGEMM_OK;
}

static jitgemm_status read_statement(parser *p) {
    const char *start = peek(p);
    if (is_at_name(p)) {
        name first = {0};
        JG_TRY(read_name(p, "a name", &first));
        if ((is_word(&first, "store") || is_word(&first, "amax")) && take(p, '(')) return read_output(p, &first);
        if (peek_operator(p) == NONE && take(p, '=')) return read_definition(p, &first);
        p->next = start;
    }
    int value;
    JG_TRY(read_expression(p, 0, &value));
    if (p->result.code) return REFUSE(p, start, "%s has its value already, from an earlier statement", "D");
    p->result = (jg_node){JG_NODE_STORE, {JG_D, value}};
    return JITGEMM_OK;
}

static jitgemm_status read_program(parser *p) {
    while (*skip(p, " \t\r\n;")) {
        JG_TRY(read_statement(p));
        if (!strchr(";\n", *peek(p))) return refuse_next(p, "an operator, ';' or the end");
    }
    if (!p->result.code) return REFUSE(p, p->next, "%s gets no value: end with an expression", "D");
    for (const local *named = p->locals; named < p->locals + p->local_count; ++named)
        if (!named->is_used) return REFUSE(p, named->name.at, "'%s' is never used", named->name.text);
    return p->uses_accumulator ? JITGEMM_OK : REFUSE(p, p->text, "the program does not use the product, %s", "acc");
}

/* ---- The order ---- */

typedef struct sorter {
    const jitgemm_epilogue *draft;
    jitgemm_epilogue *sorted;
    int nodes[JG_MAX_PROGRAM_VALUES], operands[JG_MAX_PROGRAM_OPERANDS]; /* one more than each one's new place */
} sorter;

static jg_operand place_operand(sorter *s, jg_operand operand) {
    if (operand == JG_D) return JG_D;
    const int index = (int)operand - JG_PROGRAM_OPERAND;
    jg_program *program = &s->sorted->program;
    if (!s->operands[index]) {
        program->operands[program->operand_count] = s->draft->program.operands[index];
        memcpy(s->sorted->names[program->operand_count], s->draft->names[index], JG_PROGRAM_NAME_BYTES);
        s->operands[index] = ++program->operand_count;
    }
    return JG_PROGRAM_OPERAND + s->operands[index] - 1;
}

static int place_value(sorter *s, int place) {
    jg_program *program = &s->sorted->program;
    if (s->nodes[place]) return s->nodes[place] - 1;
    jg_node node = s->draft->program.nodes[place];
    for (int index = 0; index < jg_node_arity(node); ++index)
        node.arguments[index] = place_value(s, node.arguments[index]);
    if (node.code == JG_NODE_OPERAND) node.arguments[0] = place_operand(s, node.arguments[0]);
    if (node.code == JG_NODE_LITERAL) {
        program->literals[program->literal_count] = s->draft->program.literals[node.arguments[0]];
        node.arguments[0] = program->literal_count++;
    }
    program->nodes[program->node_count] = node;
    s->nodes[place] = ++program->node_count;
    return s->nodes[place] - 1;
}

static void place_output(sorter *s, jg_node output) {
    if (!output.code) return;
    output.arguments[1] = place_value(s, output.arguments[1]);
    output.arguments[0] = place_operand(s, output.arguments[0]);
    s->sorted->program.nodes[s->sorted->program.node_count++] = output;
}

jitgemm_status jg_program_parse(const char *text, jitgemm_epilogue *epilogue, jg_error *error) {
    parser p = {.text = text, .next = text, .error = error};
    if (strnlen(text, JG_MAX_PROGRAM_TEXT_BYTES + 1) > JG_MAX_PROGRAM_TEXT_BYTES)
        return REFUSE(&p, text + JG_MAX_PROGRAM_TEXT_BYTES, "a program has at most %d characters",
                      JG_MAX_PROGRAM_TEXT_BYTES);
    JG_TRY(read_program(&p));

    *epilogue = (jitgemm_epilogue){.program.is_gated = p.draft.program.is_gated};
    sorter s = {.draft = &p.draft, .sorted = epilogue};
    for (int index = 0; index < JG_MAX_STORES; ++index) place_output(&s, p.stores[index]);
    place_output(&s, p.amax);
    place_output(&s, p.result);
    return JITGEMM_OK;
}
