// The example's kernels, with one under another name of the same length.
#define nothing another
#include "../../examples/hsa_kernels.cl"
