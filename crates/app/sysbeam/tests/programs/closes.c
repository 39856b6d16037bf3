// Closes the descriptors 1000, 1001 and so on, which are not open, in as many calls as it is told.
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    for (int index = 0, count = atoi(argv[argc - 1]); index < count; index++)
        close(1000 + index);
    return 0;
}
