#include "net_messages.h"

int main(void)
{
	check_messages();
}
