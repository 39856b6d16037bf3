/* The later spelling of <bpf.h>. */
#include "../bpf.h"
