/*
 * What libelf.a of elfutils 0.192, as in Debian 13, calls but was built without (elfutils
 * bug 32293): tsearch, over a structure that begins with the tree's root.
 */
#define _GNU_SOURCE
#include <search.h>

typedef int compare(const void *, const void *);

void eu_search_tree_init(void **root) { *root = 0; }

void eu_search_tree_fini(void **root, void (*free_node)(void *)) {
    tdestroy(*root, free_node);
    *root = 0;
}

void *eu_tsearch(const void *key, void **root, compare *order) { return tsearch(key, root, order); }

void *eu_tdelete(const void *key, void **root, compare *order) { return tdelete(key, root, order); }
