// Takes a major fault in read_file, at offset 0x2000 of the file that it is given, and a minor
// one in write_memory, at an address where that file was before mremap put memory there.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define SIZE 0x4000

KEEP static int read_file(volatile char *place) { return *place; }
KEEP static void write_memory(volatile char *place) { *place = 1; }

int main(int argc, char **argv) {
    static char block[SIZE] = {1};
    int file = open(argv[argc - 1], O_RDWR | O_CREAT, 0600);
    write(file, block, SIZE);
    fsync(file);
    posix_fadvise(file, 0, SIZE, POSIX_FADV_DONTNEED);
    char *mapped = mmap(0, SIZE, PROT_READ, MAP_SHARED, file, 0);
    read_file(mapped + 0x2000);

    char *memory = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    write_memory(mremap(memory, SIZE, SIZE, MREMAP_MAYMOVE | MREMAP_FIXED, mapped));
    printf("%p\n", mapped);
    return 0;
}
