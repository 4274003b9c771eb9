/* The header of a made-up library, on which the tests add a domain. */
#ifndef TOY_H
#define TOY_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum { toySuccess = 0, toyErrorFull = 1 } toyResult_t;
typedef struct toyChannel* toyChannel_t;

toyResult_t toyOpen(toyChannel_t* channel, const char* name);
toyResult_t toySend(toyChannel_t channel, const int* values, size_t count);

/* A variadic function cannot be wrapped, and an inline one is not in the library. */
void toyLog(const char* format, ...);
static inline int toyVersion(void) { return 1; }

#ifdef __cplusplus
}
#endif

#endif
