/* The smallest program that links ORT. The API is one table of functions, so every program gets all of it. */
#include <stdio.h>

struct Base {
    const void *(*api)(unsigned version);
    const char *(*version)(void);
};
const struct Base *OrtGetApiBase(void);

int main(void) { return !OrtGetApiBase()->api(1) || puts(OrtGetApiBase()->version()) < 0; }
