// Takes a major fault in read_file, at offset 0x2000 of the file that it is given, and a minor
// one in write_memory, at an address where that file was before mremap put memory there.
// Then read_moved faults in another file, and in the first at 0x3000, both moved over the first.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noclone))
#define SIZE 0x4000

KEEP static int read_file(volatile char *place) { return *place; }
KEEP static int read_moved(volatile char *place) { return *place + 1; }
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

    int other = memfd_create("other", 0);
    write(other, block, SIZE);
    for (int i = 0; i < 2; i++) {
        char *to = mmap(0, 0x1000, PROT_READ, MAP_SHARED, file, 0);
        char *from = mmap(0, 0x1000, PROT_READ, MAP_SHARED, i ? file : other, 0x3000);
        read_moved(mremap(from, 0x1000, 0x1000, MREMAP_MAYMOVE | MREMAP_FIXED, to));
    }
    return 0;
}
