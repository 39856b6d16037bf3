#include "net_messages.h"

int main(void)
{
	struct group_req group = { 0, { AF_INET } };
	struct { unsigned short length; void *filter; } program = { 1, UNMAPPED };
	long long timeout[] = { 1LL << 32, 2 };

	check_messages();
	CHECK(recvmmsg_time64, (-1, NULL, 0, 0, timeout), "recvmmsg_time64(-1, NULL, 0, 0, {tv_sec=4294967296, tv_nsec=2})");
	CHECK(setsockopt, (-1, SOL_IP, MCAST_JOIN_GROUP, &group, sizeof group),
	      "setsockopt(-1, SOL_IP, MCAST_JOIN_GROUP, {gr_interface=0, gr_group={sa_family=AF_INET, sin_port=htons(0), "
	      "sin_addr=inet_addr(\"0.0.0.0\")}}, 132)");
	CHECK(setsockopt, (-1, SOL_SOCKET, SO_ATTACH_FILTER, &program, 8),
	      "setsockopt(-1, SOL_SOCKET, SO_ATTACH_FILTER, {len=1, filter=" UNMAPPED_TEXT "}, 8)");
}
