/* Stands in for the system's header where that is not installed. */
#include <sysbeam/bpf_constants.h>
