/* Trees, written as text: digits, [lists], {dictionaries} with keys of one letter, and (tuples),
 * which the tests do not descend into. */
#include "support/futures.h"

typedef struct node {
    char kind; /* an opening bracket, or 0 */
    char key;
    long number;
    struct node *first, *last, *next, *parent;
} node;

static size_t nodes_alive;
static size_t callbacks_left = SIZE_MAX; /* before one fails */
static size_t most_ahead, ahead;

static void no_node_leaked(void)
{
    cr_assert_eq(nodes_alive, 0);
}

TestSuite(tree, .fini = no_node_leaked, .timeout = 120);

static node *new_node(char kind, long number)
{
    node *made = calloc(1, sizeof *made);
    *made = (node){.kind = kind, .number = number};
    nodes_alive++;
    return made;
}

static void append(node *parent, node *child)
{
    *(parent->last != NULL ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    child->parent = parent;
}

static void destroy(void *root, void *context)
{
    (void)context;
    for (node *at = root, *next; at != NULL; at = next) {
        if (at->last != NULL)
            at->last->next = at->next;
        next = at->first != NULL ? at->first : at->next;
        free(at);
        nodes_alive--;
    }
}

static node *parse(const char *text)
{
    node top = {0}, *at = &top;
    for (char key = 0; *text != '\0'; text++) {
        if (strchr("]})", *text) != NULL && at != &top) {
            at = at->parent;
        } else if (*text >= 'a' && *text <= 'z') {
            key = *text;
        } else {
            const bool opens = strchr("[{(", *text) != NULL;
            node *made = opens ? new_node(*text, 0) : new_node(0, *text - '0');
            made->key = key;
            key = 0;
            append(at, made);
            at = opens ? made : at;
        }
    }
    return top.first;
}

static void print(FILE *out, const node *at)
{
    if (at->key != 0)
        fputc(at->key, out);
    if (at->kind == 0) {
        fprintf(out, "%ld", at->number);
        return;
    }
    fputc(at->kind, out);
    for (const node *child = at->first; child != NULL; child = child->next)
        print(out, child);
    fputc(at->kind + 2, out);
}

static int step(void)
{
    return callbacks_left-- == 0 ? plait_fail(NULL, "out of luck") : 0;
}

static int is_branch(void *at, void *context)
{
    (void)context;
    return ((node *)at)->kind == '[' || ((node *)at)->kind == '{';
}

static int next(void *branch, plait_child *child, void *context)
{
    (void)context;
    node *at = child->index == 0 ? ((node *)branch)->first : ((node *)child->cursor)->next;
    if (at == NULL)
        return PLAIT_END;
    child->cursor = child->node = at;
    if (at->key != 0)
        child->key = (plait_bytes){&at->key, 1};
    return step();
}

static int encode(void *leaf, plait_bytes *item, void *scratch)
{
    *(long *)scratch = ((node *)leaf)->number;
    *item = (plait_bytes){scratch, sizeof(long)};
    most_ahead = ++ahead > most_ahead ? ahead : most_ahead;
    return step();
}

static int decode(void *leaf, const plait_result *result, void **made, void *context)
{
    (void)context;
    ahead--;
    if (step() != 0)
        return PLAIT_EFAILED;
    cr_assert_eq(*(const long *)result->in.data, ((node *)leaf)->number);
    *made = new_node(0, result->error != NULL ? -1 : *(const long *)result->out.data);
    return 0;
}

static int make(void *branch, void **made, void *context)
{
    (void)context;
    if (step() != 0)
        return PLAIT_EFAILED;
    *made = new_node(((node *)branch)->kind, 0);
    return 0;
}

static int attach(void *made, plait_bytes key, void *child, void *context)
{
    (void)context;
    if (key.data != NULL)
        ((node *)child)->key = *(const char *)key.data;
    append(made, child);
    return step();
}

static long scratch;
static const plait_tree shape = {is_branch, next, encode, decode, make, attach, destroy, &scratch};

OWN_FRAME static int add_one(const plait_call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        const long result = ((const long *)call->in)[i] + 1;
        if (result > 9)
            return plait_fail(call, "not a digit");
        if (call->out_size == 0)
            return plait_emit(call, &result, sizeof result);
        ((long *)call->out)[i] = result;
    }
    return 0;
}

static void check(plait_job job, const char *input, int code, const char *expected)
{
    node *root = parse(input);
    void *result = root;
    job.fn = add_one;
    assert_code(plait_map_tree(&job, &shape, root, &result), code);
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    if (result != NULL)
        print(out, result);
    fclose(out);
    cr_assert_str_eq(text, expected);
    destroy(result, NULL);
    destroy(root, NULL);
}

Test(tree, results_come_in_the_same_shape)
{
    const plait_job jobs[] = {
        {0}, {.window = 1}, {.in_size = sizeof(long), .out_size = sizeof(long), .batch = 3}};
    EACH_BACKEND(name, test_backends, "workers=3")
    for (size_t i = 0; i < sizeof jobs / sizeof *jobs; i++) {
        check(jobs[i], "{z1a[2[]{}3]m{k[[4]5]}e[]}", PLAIT_OK, "{z2a[3[]{}4]m{k[[5]6]}e[]}");
        check(jobs[i], "7", PLAIT_OK, "8");
        check(jobs[i], "[[]{a{}}]", PLAIT_OK, "[[]{a{}}]");
    }
}

Test(tree, the_caller_says_what_to_descend_into)
{
    check((plait_job){0}, "[1(99)2]", PLAIT_OK, "[213]");
}

Test(tree, an_error_names_the_first_failed_leaf_by_its_path)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        check((plait_job){0}, "{a1b[[]2{c9}]d9}", PLAIT_EFAILED, "");
        assert_message("at /b/2/c: ");
        assert_message("not a digit");
        cr_assert_eq(plait_last_error()->index, 2);
        assert_contains(plait_error_trace(plait_last_error()), "add_one");
        check((plait_job){0}, "9", PLAIT_EFAILED, "");
        assert_message("at the root: ");
    }
}

static void count_error(const plait_error *error, void *counts)
{
    ((size_t *)counts)[0] += error->index;
}

static void note_progress(const plait_progress *progress, void *counts)
{
    ((size_t *)counts)[1] = progress->done;
}

Test(tree, keep_going_builds_the_tree_around_failures)
{
    EACH_BACKEND(name, test_backends, "workers=3")
    {
        size_t counts[2] = {0, 0};
        check((plait_job){.keep_going = 1,
                          .on_error = count_error,
                          .on_progress = note_progress,
                          .context = counts},
              "{a1b[92]c9d[]}", PLAIT_EFAILED, "{a2b[-13]c-1d[]}");
        assert_message("at /b/0: ");
        cr_assert_eq(counts[0], 1 + 3);
        cr_assert_eq(counts[1], 4);
    }
}

Test(tree, any_callback_may_fail_and_nothing_leaks)
{
    const char *input = "{a1b[2[]]c{d3}}";
    for (int keep_going = 0; keep_going < 2; keep_going++) {
        callbacks_left = SIZE_MAX;
        check((plait_job){0}, input, PLAIT_OK, "{a2b[3[]]c{d4}}");
        for (size_t left = SIZE_MAX - callbacks_left; left-- > 0;) {
            callbacks_left = left;
            check((plait_job){.keep_going = keep_going}, input, PLAIT_EFAILED, "");
            assert_message("the tree's");
            assert_message("out of luck");
        }
    }
}

Test(tree, a_cancelled_map_gives_no_tree)
{
    plait_job job = {.keep_going = 1};
    assert_ok(plait_cancel_new(&job.cancel));
    plait_cancel_trigger(job.cancel);
    check(job, "[1[2]]", PLAIT_ECANCELLED, "");
    plait_cancel_free(job.cancel);
}

Test(tree, only_a_window_of_leaves_is_held_as_bytes)
{
    node *root = new_node('[', 0);
    for (long i = 0; i < 5000; i++)
        append(root, new_node(0, i % 9));
    void *result;
    assert_ok(plait_map_tree(&(plait_job){.fn = add_one, .window = 100}, &shape, root, &result));
    cr_assert_leq(most_ahead, 100);
    long count = 0;
    for (const node *at = ((node *)result)->first; at != NULL && at->number == count % 9 + 1;
         at = at->next)
        count++;
    cr_assert_eq(count, 5000);
    destroy(result, NULL);
    destroy(root, NULL);
}

Test(tree, depth_is_not_bound_by_the_stack)
{
    enum { DEPTH = 500000 };
    node *root = new_node('[', 0), *bottom = root;
    for (size_t i = 1; i <= DEPTH; i++, bottom = bottom->first)
        append(bottom, new_node(i < DEPTH ? '[' : 0, 8));
    void *result;
    assert_ok(plait_map_tree(&(plait_job){.fn = add_one}, &shape, root, &result));
    size_t depth = 0;
    const node *at = result;
    for (; at->first != NULL; at = at->first)
        depth++;
    cr_assert_eq(depth, DEPTH);
    cr_assert_eq(at->number, 9);
    destroy(result, NULL);

    bottom->number = 9;
    assert_code(plait_map_tree(&(plait_job){.fn = add_one}, &shape, root, &result), PLAIT_EFAILED);
    assert_message("at /0/0/0/0/0/0/0/0/.../0/0/0/0/0/0/0/0: ");
    destroy(root, NULL);
}

Test(tree, a_circle_is_refused)
{
    node *root = parse("[1[[2[[]]]]]"), *inner = root->last, *bottom = inner;
    while (bottom->last != NULL)
        bottom = bottom->last;
    bottom->first = inner;
    void *result;
    assert_code(plait_map_tree(&(plait_job){.fn = add_one}, &shape, root, &result), PLAIT_EINVAL);
    assert_message("contains itself");
    bottom->first = NULL;
    destroy(root, NULL);
}

Test(tree, bad_arguments_are_refused)
{
    void *result;
    check((plait_job){.unordered = 1}, "[1]", PLAIT_EINVAL, "");
    check((plait_job){.count = 1}, "[1]", PLAIT_EINVAL, "");
    assert_code(plait_map_tree(&(plait_job){.fn = add_one}, &(plait_tree){0}, NULL, &result),
                PLAIT_EINVAL);
    assert_code(plait_map_tree(NULL, &shape, NULL, &result), PLAIT_EINVAL);
}
