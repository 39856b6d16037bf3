// Makes calls from a known chain of functions: main, outer, middle, inner.
// With "deep" a large frame lies between; with "wait" it blocks in inner until its input ends;
// with "crash" it faults there; with "jit" inner is called by generated code, which a perf map names.
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))

static const char *mode = "";
static volatile int count;

KEEP static void inner(void) {
    char byte;
#ifdef LOSE_CALLER
    __asm__ volatile(".cfi_register %rip, %xmm0");
#endif
    count += getppid();
    if (!strcmp(mode, "wait"))
        while (read(0, &byte, 1) > 0)
            count += getppid();
    if (!strcmp(mode, "crash"))
        *(volatile int *)(long)(count & 0) = 0;
    count++;
}

KEEP static void large(void) {
    volatile char untouched[20000];
    untouched[0] = 0;
    inner();
    count += untouched[0];
}

KEEP static void generated(void) {
    // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];
    memcpy(page, code, sizeof code);
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx %zx jit \033[31mcode\n", (unsigned long)page, sizeof code);
    fclose(map);
    ((void (*)(void (*)(void)))page)(inner);
    count++;
}

KEEP static void middle(void) {
    if (!strcmp(mode, "deep"))
        large();
    else if (!strcmp(mode, "jit"))
        generated();
    else
        inner();
    count++;
}

KEEP static void outer(void) {
    middle();
    count++;
}

int main(int argc, char **argv) {
    if (argc > 1)
        mode = argv[1];
    outer();
    count += getuid();
    return 0;
}
