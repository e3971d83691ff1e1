/* From a program to its one spelling, which stored keys hold: a change here orphans them. */
#include "core/program_text.h"
#include "core/real.h"

#include <float.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_REPEATED_LITERAL = 3 };

typedef struct printer {
    const jg_program *program;
    char literals[JG_MAX_PROGRAM_LITERALS][32];
    int locals[JG_MAX_GRAPH_NODES]; /* one more than the number of a node's name, once it has one */
    bool is_declared[JG_MAX_PROGRAM_OPERANDS];
    jg_program_text out;
} printer;

__attribute__((format(printf, 2, 3))) static void print(printer *p, const char *format, ...) {
    const size_t length = strlen(p->out.text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(p->out.text + length, sizeof p->out.text - length, format, arguments);
    va_end(arguments);
}

/* With the fewest digits that read back alike, whatever the host program's locale. */
static void spell_literals(printer *p) {
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL), hosts = uselocale(plain);
    for (int index = 0; index < p->program->literal_count; ++index) {
        for (int digits = FLT_DIG; digits <= DBL_DECIMAL_DIG; ++digits) {
            snprintf(p->literals[index], sizeof p->literals[index], "%.*g", digits, p->program->literals[index]);
            if (jg_read_real(p->literals[index], NULL) == p->program->literals[index]) break;
        }
    }
    uselocale(hosts);
    freelocale(plain);
}

static void print_operand(printer *p, jg_operand operand) {
    const int index = (int)operand - JG_PROGRAM_OPERAND;
    const jg_program_operand *own = &p->program->operands[index];
    print(p, "x%d", index);
    if (!p->is_declared[index] && own->extent) print(p, ":%s", jg_extent_name(own->extent));
    if (!p->is_declared[index] && own->type) print(p, ":%s", jg_type_name(own->type));
    p->is_declared[index] = true;
}

/* In parentheses, if it is an operator of less than that precedence. */
static void print_value(printer *p, int place, int least_precedence) {
    const jg_node node = p->program->nodes[place];
    const unsigned char *arguments = node.arguments;
    const jg_operation *operation = &jg_operations[node.code < JG_OPERATIONS ? node.code : 0];
    if (p->locals[place]) {
        print(p, "t%d", p->locals[place] - 1);
    } else if (node.code == JG_NODE_ACCUMULATOR) {
        print(p, "acc%s", !p->program->is_gated ? "" : arguments[0] ? "_up" : "_gate");
    } else if (node.code == JG_NODE_LITERAL) {
        print(p, "%s", p->literals[arguments[0]]);
    } else if (node.code == JG_NODE_OPERAND) {
        print_operand(p, arguments[0]);
    } else if (operation->precedence == 0) {
        for (int index = 0; index < operation->arity; ++index) {
            print(p, "%s%s", index ? "," : operation->spelling, index ? " " : "(");
            print_value(p, arguments[index], 0);
        }
        print(p, ")");
    } else {
        const bool is_enclosed = operation->precedence < least_precedence;
        const bool chains = operation->precedence > jg_operations[JG_OP_LESS].precedence;
        print(p, "%s", is_enclosed ? "(" : "");
        if (operation->arity == 2) print_value(p, arguments[0], operation->precedence + !chains);
        print(p, operation->arity == 2 ? " %s " : "%s", operation->spelling);
        print_value(p, arguments[operation->arity - 1], operation->precedence + (operation->arity == 2));
        print(p, "%s", is_enclosed ? ")" : "");
    }
}

/* A value that is used twice gets a name unless it is short, which keeps the text linear in the nodes. */
static bool needs_name(const printer *p, int place) {
    const jg_node *nodes = p->program->nodes;
    int uses = 0;
    for (const jg_node *user = nodes + place + 1; user < nodes + p->program->node_count; ++user) {
        uses += jg_node_is_output(*user) && user->arguments[1] == place;
        for (int index = 0; index < jg_node_arity(*user); ++index) uses += user->arguments[index] == place;
    }
    if (nodes[place].code == JG_NODE_LITERAL)
        return uses > 1 && strlen(p->literals[nodes[place].arguments[0]]) > LONGEST_REPEATED_LITERAL;
    return uses > 1 && nodes[place].code < JG_OPERATIONS;
}

jg_program_text jg_program_describe(const jg_program *program) {
    printer p = {.program = program};
    if (program->literal_count) spell_literals(&p);
    for (int place = 0, local_count = 0; place < program->node_count; ++place) {
        const jg_node node = program->nodes[place];
        if (place == program->node_count - 1) {
            print_value(&p, node.arguments[1], 0);
        } else if (jg_node_is_output(node)) {
            print(&p, node.code == JG_NODE_STORE ? "store(" : "amax(");
            print_operand(&p, node.arguments[0]);
            print(&p, ", ");
            print_value(&p, node.arguments[1], 0);
            print(&p, "); ");
        } else if (needs_name(&p, place)) {
            print(&p, "t%d = ", local_count);
            print_value(&p, place, 0);
            print(&p, "; ");
            p.locals[place] = ++local_count;
        }
    }
    if (p.out.text[0] == '-') { /* which a spreadsheet would take for a formula */
        const jg_program_text bare = p.out;
        p.out.text[0] = '\0';
        print(&p, "(%s)", bare.text);
    }
    return p.out;
}
