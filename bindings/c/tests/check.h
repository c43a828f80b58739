// Assertions for the test programs in C and C++.

#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef __cplusplus
// Every scenario traps floating-point faults, as a model's debug build does.
int feenableexcept(int faults);
__attribute__((constructor)) static void trap(void) { feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); }
#endif

#define CHECK(condition)                                                          \
    do {                                                                          \
        if (!(condition)) {                                                       \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition); \
            EXPLAIN();                                                            \
            exit(1);                                                              \
        }                                                                         \
    } while (0)
#define NEAR(value, wanted) CHECK(fabs((value) - (wanted)) < 1e-9)

#ifdef COUPLET_H
#define EXPLAIN() fprintf(stderr, "last error: %s\n", couplet_last_error())
#define OK(call) CHECK((call) == COUPLET_OK)
#define FAILS(call, code, words) CHECK((call) == (code) && strstr(couplet_last_error(), words))
#define REFUSED(call, words) FAILS(call, COUPLET_ERROR_INVALID, words)
#else
#define EXPLAIN()
#endif
